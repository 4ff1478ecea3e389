// Builds dist/gateway: the Worker that wrangler.toml and `varco/gateway` point at.

import { copyFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { buildWasm } from "./wasm.ts";

buildWasm("varco-gateway");
await build({
  entryPoints: ["js/gateway/index.ts"],
  outdir: "dist/gateway",
  bundle: true,
  format: "esm",
  target: "es2023",
  external: ["cloudflare:workers", "*.wasm"],
});
copyFileSync("js/generated/varco_gateway_bg.wasm", "dist/gateway/varco_gateway.wasm");

// Written without Cloudflare's types, which a project that only re-exports these need not have.
writeFileSync(
  "dist/gateway/index.d.ts",
  `export declare class Inbox {
  constructor(state: unknown, env: unknown);
  alarm(): Promise<void>;
}
declare const worker: {
  fetch(request: Request, env: unknown, context: unknown): Promise<Response>;
  scheduled(event: unknown, env: unknown, context: unknown): Promise<void>;
};
export default worker;
`,
);
