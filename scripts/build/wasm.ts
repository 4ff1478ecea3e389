import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";

/** Compiles a crate to `js/generated/<stem>.js`, `<stem>.d.ts` and `<stem>_bg.wasm`. */
export function buildWasm(crate: string, features: string[] = []): void {
  const stem = crate.replaceAll("-", "_");
  const compiled = `target/wasm32-unknown-unknown/release/${stem}.wasm`;
  const optimised = `js/generated/${stem}_bg.wasm`;
  const stamp = `js/generated/${stem}.sha256`;
  const target = ["--release", "--target=wasm32-unknown-unknown", "--crate-type=cdylib"];
  run("cargo", "rustc", "--lib", `--package=${crate}`, `--features=${features.join()}`, ...target);

  const hash = createHash("sha256").update(readFileSync(compiled)).update(readFileSync(import.meta.filename));
  const inputs = hash.digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === inputs) return;
  run("cargo", "run", "--package=varco-bindgen", "--", compiled, "js/generated");
  run(process.execPath, "node_modules/binaryen/bin/wasm-opt", "-O2", optimised, "-o", optimised);
  writeFileSync(stamp, inputs);
}

function run(program: string, ...args: string[]): void {
  execFileSync(program, args, { stdio: "inherit" });
}
