// Builds `varco/diagnose`: its wasm, and dist/diagnose/.

import { resolve } from "node:path";
import type { Plugin } from "esbuild";
import { bundleWithTypes, embedWasm } from "./package.ts";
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
embedWasm("varco_diagnosis");
const entryPoints = { index: "js/diagnose.ts" };
await bundleWithTypes("dist/diagnose", "js/tsconfig.diagnose.json", { entryPoints, plugins: [oneWasm] });
