// Builds dist/www: three files that work from any folder of any static host, or straight from disk.

import { copyFileSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { oneWasm, WASM } from "./diagnosis.ts";

const pageLoader: Plugin = {
  name: "page loader",
  setup: (on) =>
    on.onResolve({ filter: /generated\/\w+_module\.js$/ }, () => ({ path: resolve("www/playground/wasm.ts") })),
};
const shared = {
  bundle: true,
  minify: true,
  target: ["chrome123", "firefox120", "safari17.5"],
  plugins: [pageLoader, oneWasm],
} satisfies BuildOptions;

const worker = await build({ ...shared, entryPoints: ["www/playground/verify/worker.ts"], write: false });
await build({
  ...shared,
  entryPoints: ["www/playground/main.ts", "www/playground/layout.css"].map((path) => ({ in: path, out: "playground" })),
  outdir: "dist/www",
  define: {
    PACKED_WASM: JSON.stringify(gzipSync(readFileSync(WASM), { level: 9 }).toString("base64")),
    WORKER_SOURCE: JSON.stringify(worker.outputFiles[0]?.text),
  },
});
copyFileSync("www/index.html", "dist/www/index.html");
