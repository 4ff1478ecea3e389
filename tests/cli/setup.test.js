// The entry of the npm commands, on a machine that has nothing but Node 20.
import assert from "node:assert/strict";
import { cpSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { folderWith, NODE_20, ROOT, run } from "./support.js";

function bareMachine(t) {
  const [clone, bin] = [folderWith(t, { "package.json": '{"type":"module"}' }), folderWith(t)];
  cpSync(join(ROOT, "scripts"), join(clone, "scripts"), { recursive: true });
  symlinkSync(NODE_20, join(bin, "node"));
  return {
    clone,
    start: (task, env) => run(NODE_20, ["scripts/run.js", task], { cwd: clone, env: { PATH: bin, ...env } }),
  };
}

test("where nothing can be fetched, it lists all that is missing and how to get it", async (t) => {
  const { start } = bareMachine(t);
  const [build, tests] = [await start("build"), await start("test")];
  assert.deepEqual([build.code, tests.code], [1, 1]);
  for (const advice of [/Node\.js 22\.19/, /rustup target add wasm32-unknown-unknown/, /micromamba/]) {
    assert.match(build.stderr, advice);
  }
  assert.doesNotMatch(build.stderr, /redis|Chromium/);
  assert.match(tests.stderr, /redis-server[\s\S]*bun[\s\S]*deno[\s\S]*20\.19[\s\S]*CHROMIUM/);
});

test("prepare builds for a pack or another project's install, and not for the checkout's own", async (t) => {
  const { clone, start } = bareMachine(t);
  for (const [command, project, builds] of [
    ["ci", clone, false],
    ["install", clone, false],
    ["pack", clone, true],
    ["install", ROOT, true],
  ]) {
    const { output } = await start("prepare", { npm_command: command, npm_config_local_prefix: project });
    assert.equal(output.includes("Varco needs these"), builds, `${command} in ${project}`);
  }
  assert.deepEqual(readdirSync(clone).sort(), ["package.json", "scripts"]);
});
