// Builds the npm library: the core's wasm, the sources generated from it, and dist/.

import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { buildWasm } from "./wasm.ts";

const WASM = "js/generated/varco_wasm_bg.wasm";

buildWasm("varco-wasm");
embedWasm();
await writeCatalogue();
await build({ entryPoints: ["js/index.ts"], bundle: true, format: "esm", target: "es2022", outdir: "dist" });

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
