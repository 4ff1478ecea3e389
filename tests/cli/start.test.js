// What `npm start` and `npm run deploy` do after their build, in a folder of their own.
import assert from "node:assert/strict";
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parseEnv } from "node:util";
import { parse, stringify } from "smol-toml";
import { OFFLINE_WRANGLER } from "../../scripts/process.ts";
import { background, folderWith, ROOT, run, serve, until } from "./support.js";

/** The repository's Worker, with the routes given here. */
function checkout(t, originUrl) {
  const route = (scheme, secret) => ({ scheme, secrets: [secret], origins: ["app"] });
  const VARCO = {
    routes: { chat: route("rolchat", "CHAT_SECRET"), sala: route("gestionesala", "SALA_SECRET") },
    origins: { app: { url: originUrl, secret: "APP_SECRET" } },
  };
  const config = { ...parse(readFileSync(join(ROOT, "wrangler.toml"), "utf8")), vars: { VARCO } };
  const cwd = folderWith(t, { "wrangler.toml": stringify(config) });
  for (const name of ["dist", "node_modules"]) symlinkSync(join(ROOT, name), join(cwd, name));
  return cwd;
}

test("the demo tours each route, serves its pages, and leaves nothing running", async (t) => {
  let productionRequests = 0;
  const cwd = checkout(t, await serve(t, (_, response) => response.end(String(++productionRequests))));
  writeFileSync(join(cwd, ".dev.vars"), "SALA_SECRET=mine");
  // Taken by this test, if by nothing else.
  await serve(t, (_, response) => response.end(), 8787).catch((error) => assert.equal(error.code, "EADDRINUSE"));

  const demo = background(t, process.execPath, [join(ROOT, "scripts/demo/main.ts")], { cwd });
  const [, playground, consolePage] = await demo.says(/Playground +(\S+)\n +Console +(\S+)[\s\S]*Send more/);
  assert.doesNotMatch(consolePage, /:8787/);
  assert.doesNotMatch(demo.output, /did not go/);
  const statuses = [...demo.output.matchAll(/^(?:genuine|retry|replay|forged|stale) +(\d+)/gm)].map(([, code]) => code);
  assert.equal(statuses.join(" "), "200 200 409 401 400 200 200 200 401 400");
  assert.equal(demo.output.match(/^The origin got 1 request\n +verified /gm).length, 2);
  assert.equal(productionRequests, 0);

  const secrets = parseEnv(readFileSync(join(cwd, ".dev.vars"), "utf8"));
  assert.equal(secrets.SALA_SECRET, "mine");
  for (const name of ["CHAT_SECRET", "APP_SECRET", "VARCO_ADMIN_TOKEN"]) {
    assert.ok(secrets[name].length > 40 && !demo.output.includes(secrets[name]), name);
  }
  assert.equal(await (await fetch(playground)).text(), readFileSync(join(ROOT, "dist/www/index.html"), "utf8"));
  assert.match((await fetch(consolePage)).headers.get("content-type"), /^text\/html/);
  assert.equal((await fetch(`${playground}..%2f..%2f.dev.vars`)).status, 404);

  // To the one process, which is harder than Ctrl-C: that reaches the whole group.
  demo.child.kill("SIGINT");
  await until("every process to end", () => demo.child.exitCode !== null && !demo.hasProcesses(), 20);
  assert.equal(demo.child.exitCode, 0);
});

function deploy(cwd, ...args) {
  const env = { ...process.env, ...OFFLINE_WRANGLER };
  return run(process.execPath, [join(ROOT, "scripts/deploy.ts"), "--dry-run", "--outdir=out", ...args], { cwd, env });
}

test("deploy passes its arguments on to wrangler", async (t) => {
  const cwd = checkout(t, "https://app.example.com/webhooks");
  const { code, output } = await deploy(cwd);
  assert.equal(code, 0, output);
  assert.ok(existsSync(join(cwd, "out/index.js")));
});

test("deploy refuses a loopback origin, and VARCO_LOCAL however it is passed", async (t) => {
  for (const [originUrl, args, message] of [
    ["http://127.0.0.1:8788/webhooks", [], /origins\.app\.url: is a loopback address/],
    ["https://app.example.com/", ["--var", "VARCO_LOCAL:true"], /VARCO_LOCAL/],
    ["https://app.example.com/", ["--secrets-file", ".dev.vars"], /VARCO_LOCAL/],
  ]) {
    const cwd = checkout(t, originUrl);
    writeFileSync(join(cwd, ".dev.vars"), "VARCO_LOCAL=true");
    const { code, output } = await deploy(cwd, ...args);
    assert.equal(code, 1);
    assert.match(output, message);
    assert.ok(!existsSync(join(cwd, "out")));
  }
});
