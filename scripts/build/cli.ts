import { chmodSync, copyFileSync, rmSync } from "node:fs";
import { build } from "esbuild";
import { buildWasm } from "./wasm.ts";

buildWasm("varco-config", ["wasm"]);
rmSync("dist/cli", { recursive: true, force: true });
await build({
  entryPoints: { varco: "js/cli/main.ts" },
  outdir: "dist/cli",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  mainFields: ["module", "main"],
  // dotenv is CommonJS.
  banner: {
    js: 'import { createRequire as newRequire } from "node:module"; const require = newRequire(import.meta.url);',
  },
});
copyFileSync("js/generated/varco_config_bg.wasm", "dist/cli/varco_config_bg.wasm");
chmodSync("dist/cli/varco.js", 0o755);
