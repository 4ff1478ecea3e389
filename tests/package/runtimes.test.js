import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import workerd from "workerd";
import { OFFLINE_WRANGLER, WRANGLER } from "../../scripts/process.ts";
import { launchBrowser, serveFolder } from "../support/browser.js";
import { freePort, startProcess } from "../support/processes.js";
import { consumer, ROOT } from "./support.js";

const cases = readFileSync(join(ROOT, "tests/vectors/cases.json"), "utf8");
const PASSED = { cases: JSON.parse(cases).length, failures: [] };
const NODE_20 = join(ROOT, ".toolchain/node20/bin/node");
const files = {
  "portable.js": readFileSync(join(import.meta.dirname, "programs/portable.js")),
  "run.js": `import { check } from "./portable.js"; export const run = async () => JSON.stringify(await check(${cases}));`,
  "print.js": 'import { run } from "./run.js"; console.log(await run());',
};
const run = async (program, args, cwd) => (await promisify(execFile)(program, args, { cwd })).stdout;

for (const [name, program, ...args] of [
  ["this Node", process.execPath],
  ["Node 20.19", NODE_20],
  ["Bun", "bun", "--no-install"],
  ["Deno", "deno", "run", "--allow-read", "--no-lock", "--cached-only"],
]) {
  test(`the vectors pass on ${name}`, async (t) => {
    assert.deepEqual(JSON.parse(await run(program, [...args, "print.js"], consumer(t, files))), PASSED);
  });
}

for (const flags of [["no_nodejs_compat", "no_nodejs_compat_v2"], ["nodejs_compat"]]) {
  test(`the vectors pass on workerd with ${flags[0]}`, async (t) => {
    const cwd = consumer(t, {
      ...files,
      "worker.js": 'import { run } from "./run.js"; export default { fetch: async () => new Response(await run()) };',
      "wrangler.json": JSON.stringify({
        name: "w",
        main: "worker.js",
        compatibility_date: "2026-01-01",
        compatibility_flags: flags,
      }),
    });
    const bundling = [join(ROOT, WRANGLER), "deploy", "--dry-run", "--outdir=out"];
    await promisify(execFile)(process.execPath, bundling, { cwd, env: { ...process.env, ...OFFLINE_WRANGLER } });
    const wasm = readdirSync(join(cwd, "out")).find((name) => name.endsWith(".wasm"));
    const port = await freePort();
    const config = `using Workerd = import "/workerd/workerd.capnp";
      const config :Workerd.Config = (
        services = [(name = "w", worker = (
          modules = [(name = "worker.js", esModule = embed "worker.js"), (name = "${wasm}", wasm = embed "${wasm}")],
          compatibilityDate = "2026-01-01", compatibilityFlags = ${JSON.stringify(flags)}))],
        sockets = [(name = "http", address = "127.0.0.1:${port}", service = "w")]);`;
    writeFileSync(join(cwd, "out/config.capnp"), config);
    await startProcess(t, workerd.default, ["serve", "out/config.capnp", "--control-fd=1"], /listen/, { cwd });
    assert.deepEqual(await (await fetch(`http://127.0.0.1:${port}/`)).json(), PASSED);
  });
}

test("the vectors pass in Chromium, through a Vite build that has no warnings about Node", async (t) => {
  const cwd = consumer(t, {
    ...files,
    "index.html": '<script type="module">import { run } from "./run.js"; window.result = run();</script>',
  });
  const vite = [join(ROOT, "node_modules/vite/bin/vite.js"), "build"];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, vite, { cwd });
  assert.doesNotMatch(stdout + stderr, /externalized|node:/);
  assert.equal(readdirSync(join(cwd, "dist/assets")).length, 1);

  const { url, close } = await serveFolder(join(cwd, "dist"));
  t.after(close);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  assert.deepEqual(JSON.parse(await page.evaluate("window.result")), PASSED);
});

const REQUIRING = `const varco = require("varco");
  for (const subpath of ["sqlite", "redis", "conformance", "node", "express", "fastify"]) require("varco/" + subpath);
  import("varco").then((imported) => {
    try {
      varco.createVerifier({ scheme: "rolchat", secrets: ["s"] }).verify({ headers: {}, body: "" });
    } catch (error) {
      console.log(error.code, error instanceof imported.VarcoError, varco.createVerifier === imported.createVerifier);
    }
  });`;

for (const [name, program, flags, shared] of [
  ["this Node", process.execPath, [], true],
  ["Node 20.19", NODE_20, [], true],
  ["a host that cannot require ES modules", process.execPath, ["--no-experimental-require-module"], false],
]) {
  test(`require works on ${name}, and its errors are import's too`, async (t) => {
    const cwd = consumer(t, { "main.cjs": REQUIRING });
    assert.equal(await run(program, [...flags, "main.cjs"], cwd), `missing_header true ${shared}\n`);
  });
}

test("varco/sqlite says what it needs on Node 20.19", async (t) => {
  assert.match(await run(NODE_20, ["--version"]), /^v20\.19\./);
  const cwd = consumer(t, { "main.cjs": 'require("varco/sqlite").sqliteStore("x.db")' });
  await assert.rejects(run(NODE_20, ["main.cjs"], cwd), /needs node:sqlite/);
});
