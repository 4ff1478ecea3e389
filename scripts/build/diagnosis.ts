// Builds `varco/diagnose`: its wasm, and dist/diagnose/.

import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { node } from "../process.ts";
import { buildWasm } from "./wasm.ts";

export const WASM = "js/generated/varco_diagnosis_bg.wasm";

/** This wasm holds the library's too, so a bundle that uses both needs it alone. */
export const oneWasm: Plugin = {
  name: "one wasm",
  setup: (on) =>
    on.onResolve({ filter: /generated\/varco_wasm(_module)?\.js$/ }, ({ path, resolveDir }) => ({
      path: resolve(resolveDir, path.replace("varco_wasm", "varco_diagnosis")),
    })),
};

buildWasm("varco-diagnosis");
writeFileSync(
  "js/generated/varco_diagnosis_module.js",
  `let compiled;
export function loadModule() {
  compiled ??= new WebAssembly.Module(Uint8Array.from(atob("${readFileSync(WASM, "base64")}"), (c) => c.charCodeAt(0)));
  return compiled;
}
`,
);
writeFileSync("js/generated/varco_diagnosis_module.d.ts", "export function loadModule(): WebAssembly.Module;\n");

const shared: BuildOptions = { entryPoints: ["js/diagnose.ts"], bundle: true, target: "es2022", plugins: [oneWasm] };
await build({ ...shared, outfile: "dist/diagnose/index.js", format: "esm" });
await build({ ...shared, outfile: "dist/diagnose/cjs/index.js", format: "cjs" });
writeFileSync("dist/diagnose/cjs/package.json", '{ "type": "commonjs" }\n');

node("node_modules/typescript/bin/tsc", "--project", "js/tsconfig.diagnose.json");
// It describes the wasm's bindings, which no public type mentions.
rmSync("dist/diagnose/types/core.d.ts");
cpSync("dist/diagnose/types", "dist/diagnose/cjs/types", { recursive: true });
