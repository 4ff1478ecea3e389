// Builds the npm library: the core's wasm, the sources generated from it, and dist/.

import { copyFileSync, cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type BuildOptions, build } from "esbuild";
import { node } from "../process.ts";
import { buildWasm } from "./wasm.ts";

const WASM = "js/generated/varco_wasm_bg.wasm";

// The subpaths import only types from the main entry, so there is one core and one VarcoError.
const ENTRIES = {
  index: "js/index.ts",
  sqlite: "js/stores/sqlite.ts",
  redis: "js/stores/redis.ts",
  conformance: "js/stores/conformance.ts",
  node: "js/adapters/node.ts",
  express: "js/adapters/express.ts",
  fastify: "js/adapters/fastify.ts",
};

buildWasm("varco-wasm");
embedWasm();
await writeCatalogue();
await bundle();
writeTypes();

/** An embedded copy survives every bundler, which a file read from disk does not. */
function embedWasm(): void {
  writeFileSync(
    "js/generated/varco_wasm_module.js",
    `export function loadModule() {
  const base64 = "${readFileSync(WASM, "base64")}";
  const bytes = globalThis.Buffer?.from(base64, "base64") ?? Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
  return new WebAssembly.Module(bytes);
}
`,
  );
  writeFileSync("js/generated/varco_wasm_module.d.ts", "export function loadModule(): WebAssembly.Module;\n");
}

/** The package's types and constants come from the core, so that they cannot drift from it. */
async function writeCatalogue(): Promise<void> {
  const { core } = await import("../../js/core.ts");
  const { schemes, salaResources, salaReasons, storeTimeoutMs, done } = JSON.parse(core().catalogue());
  const json = JSON.stringify;
  writeFileSync(
    "js/generated/catalogue.ts",
    `export type SchemeName = ${schemes.map(({ name }: { name: string }) => json(name)).join(" | ")};
export type GestioneSalaResources = ${json(Object.fromEntries(salaResources), null, 2)};
export type GestioneSalaReason = ${salaReasons.map((reason: string) => json(reason)).join(" | ")};
/** @internal */
export const SCHEMES = ${json(schemes)} as const;
/** @internal */
export const STORE_TIMEOUT_MS = ${json(storeTimeoutMs)};
/** @internal */
export const DONE = ${json(done)};
`,
  );
}

async function bundle(): Promise<void> {
  const shared: BuildOptions = { entryPoints: ENTRIES, bundle: true, target: "es2022", format: "esm" };
  await build({ ...shared, outdir: "dist" });
  // For tools that cannot require an ES module, such as Jest. Node itself takes the one above.
  await build({ ...shared, outdir: "dist/cjs", format: "cjs" });
  writeFileSync("dist/cjs/package.json", '{ "type": "commonjs" }\n');
  writeFileSync("dist/cjs/gateway.js", 'throw new Error("varco/gateway is a Worker: import it, and run wrangler");\n');
  writeFileSync("dist/cjs/gateway.d.ts", "export {};\n");

  // workerd compiles no wasm from bytes, so its copy imports the file.
  const contents = 'import module from "./varco.wasm"; export const loadModule = () => module;';
  await build({
    ...shared,
    entryPoints: { workerd: ENTRIES.index },
    outdir: "dist",
    external: ["./varco.wasm"],
    plugins: [{ name: "workerd", setup: (on) => on.onLoad({ filter: /varco_wasm_module/ }, () => ({ contents })) }],
  });
  copyFileSync(WASM, "dist/varco.wasm");
}

function writeTypes(): void {
  for (const stale of ["dist/types", "dist/cjs/types"]) rmSync(stale, { recursive: true, force: true });
  node("node_modules/typescript/bin/tsc", "--project", "js/tsconfig.types.json");
  // These describe the wasm's bindings, which no public type mentions.
  for (const inner of ["core", "route"]) rmSync(`dist/types/${inner}.d.ts`);
  cpSync("dist/types", "dist/cjs/types", { recursive: true });
}
