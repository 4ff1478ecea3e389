// The steps that `varco` and `varco/diagnose` share.

import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type BuildOptions, build } from "esbuild";
import { node } from "../process.ts";

/** An embedded copy survives every bundler, which a file read from disk does not. */
export function embedWasm(stem: string): void {
  writeFileSync(
    `js/generated/${stem}_module.js`,
    `let compiled;
export function loadModule() {
  const base64 = "${readFileSync(`js/generated/${stem}_bg.wasm`, "base64")}";
  const bytes = () => globalThis.Buffer?.from(base64, "base64") ?? Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
  compiled ??= new WebAssembly.Module(bytes());
  return compiled;
}
`,
  );
  writeFileSync(`js/generated/${stem}_module.d.ts`, "export function loadModule(): WebAssembly.Module;\n");
}

export const BUNDLE = { bundle: true, target: "es2022", format: "esm" } satisfies BuildOptions;

/** Writes ES modules to `outdir`, CommonJS to `outdir/cjs`, and the types of `tsconfig` beside each. */
export async function bundleWithTypes(outdir: string, tsconfig: string, options: BuildOptions): Promise<void> {
  await build({ ...BUNDLE, ...options, outdir });
  // For tools that cannot require an ES module, such as Jest. Node itself takes the one above.
  await build({ ...BUNDLE, ...options, outdir: `${outdir}/cjs`, format: "cjs" });
  writeFileSync(`${outdir}/cjs/package.json`, '{ "type": "commonjs" }\n');

  const [types, cjsTypes] = [`${outdir}/types`, `${outdir}/cjs/types`];
  for (const stale of [types, cjsTypes]) rmSync(stale, { recursive: true, force: true });
  node("node_modules/typescript/bin/tsc", "--project", tsconfig);
  // These describe the wasm's bindings, which no public type mentions.
  for (const inner of ["core", "route"]) rmSync(`${types}/${inner}.d.ts`, { force: true });
  cpSync(types, cjsTypes, { recursive: true });
}
