import { readdirSync } from "node:fs";
import { node, OFFLINE_WRANGLER, run, WRANGLER } from "../process.ts";

Object.assign(process.env, OFFLINE_WRANGLER);
const FUZZ = "--manifest-path=fuzz/Cargo.toml";

step("Formatting and JavaScript lints");
run("cargo", "fmt", "--all", "--check");
run("cargo", "fmt", FUZZ, "--check");
run("node_modules/.bin/biome", "ci", "--error-on-warnings");

step("Clippy");
clippy("--workspace", "--all-targets", "--all-features");
clippy("--workspace", "--exclude=varco-bindgen", "--all-features", "--target=wasm32-unknown-unknown");
clippy(FUZZ, "--all-targets", "--target-dir=target");

step("The core without std");
node("scripts/no-std.ts");

// The build generates the wasm bindings that the sources import.
step("Build");
node("scripts/build.ts");

step("Types");
const projects = readdirSync(".").filter((name) => /^tsconfig(?!\.base).*\.json$/.test(name));
for (const project of projects) run("node_modules/.bin/tsc", "--project", project);

step("The gateway's bundle");
node(WRANGLER, "deploy", "--dry-run");

step("Tests");
run("npm", "test");

function step(title: string): void {
  console.log(`\n== ${title}`);
}

function clippy(...args: string[]): void {
  run("cargo", "clippy", "--locked", ...args, "--", "-D", "warnings");
}
