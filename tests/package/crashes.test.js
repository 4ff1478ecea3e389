// Real processes on real stores: racing, dying, and losing the store.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { createSigner } from "varco";
import { temporaryFolder } from "../support/processes.js";
import { startRedis } from "../support/redis.js";
import { lines, outcome, seeded, startReceiver } from "./support.js";

const secrets = ["a secret"];
const signer = createSigner({ scheme: "rolchat", secrets });
const LEASE_MS = 20_000;

function attempt(id) {
  const body = JSON.stringify({ id });
  return { method: "POST", body, headers: signer.sign({ body }) };
}

const post = ({ url }, init) =>
  fetch(url, init)
    .then(outcome)
    .catch(() => "no answer");
const count = (list, item) => list.filter((each) => each === item).length;

function onSqlite(t) {
  const folder = temporaryFolder(t);
  return { secrets, store: "sqlite", location: join(folder, "varco.db"), log: join(folder, "log") };
}

for (const stores of [
  ["sqlite", "sqlite"],
  ["redis", "ioredis"],
]) {
  test(`two processes on ${stores[0]} handle 100 concurrent copies once`, async (t) => {
    const settings = { ...onSqlite(t), handlerMs: 20 };
    if (stores[0] === "redis") settings.location = (await startRedis(t)).url;
    const pair = await Promise.all(stores.map((store) => startReceiver(t, { ...settings, store })));
    const race = (make) => Promise.all(Array.from({ length: 100 }, (_, at) => post(pair[at % 2], make())));

    const capture = attempt("replayed");
    const replays = await race(() => capture);
    assert.deepEqual([count(replays, "200 accepted"), count(replays, "409 replayed_nonce")], [1, 99]);
    const retries = await race(() => attempt("retried"));
    const turnedAway = count(retries, "200 duplicate") + count(retries, "503 in_progress");
    assert.deepEqual([count(retries, "200 accepted"), turnedAway], [1, 99]);
    assert.deepEqual(lines(settings.log), ["replayed", "retried"]);
  });
}

test("a process that dies inside onEvent does not swallow the event", async (t) => {
  const settings = onSqlite(t);
  assert.equal(await post(await startReceiver(t, { ...settings, dieInHandler: true }), attempt("a")), "no answer");
  assert.equal(await post(await startReceiver(t, settings), attempt("a")), "503 in_progress");
  assert.equal(
    await post(await startReceiver(t, { ...settings, storeAheadMs: LEASE_MS }), attempt("a")),
    "200 accepted",
  );
  assert.deepEqual(lines(settings.log), ["a"]);
});

test("20 SIGKILLs under load lose nothing acknowledged, and repeat nothing acknowledged", async (t) => {
  const settings = { ...onSqlite(t), handlerMs: 2 };
  const below = seeded(3);
  const [unanswered, runsWhenAcknowledged] = [[], new Map()];
  let [sent, cutOff] = [0, 0];

  for (let life = 0; life <= 20; life++) {
    // Each life's store runs a lease further ahead, which spares the test the wait.
    const receiver = await startReceiver(t, { ...settings, storeAheadMs: life * LEASE_MS });
    let quota = life < 20 ? 20 + below(100) : Infinity;
    const acknowledged = [];
    const queue = unanswered.splice(0);
    async function sender() {
      while (life < 20 || queue.length > 0) {
        const id = queue.pop() ?? `evt_${sent++}`;
        const answer = await post(receiver, attempt(id));
        if (answer === "no answer") return unanswered.push(id);
        assert.match(answer, /^200/);
        acknowledged.push(id);
        if (--quota === 0) receiver.kill();
      }
    }
    await Promise.all(Array.from({ length: 16 }, sender));
    cutOff += unanswered.length;
    unanswered.push(...queue);
    const runs = Object.groupBy(lines(settings.log), (id) => id);
    for (const id of acknowledged) runsWhenAcknowledged.set(id, runs[id]?.length ?? assert.fail(`${id} was lost`));
    if (life === 20) {
      for (const id of runsWhenAcknowledged.keys()) assert.equal(await post(receiver, attempt(id)), "200 duplicate");
    }
    await receiver.kill();
  }

  const log = lines(settings.log);
  assert.equal(runsWhenAcknowledged.size, sent);
  for (const [id, runs] of runsWhenAcknowledged) assert.equal(count(log, id), runs, id);
  const db = new DatabaseSync(settings.location);
  assert.equal(db.prepare("PRAGMA integrity_check").get().integrity_check, "ok");
  db.close();
  t.diagnostic(`${sent} events, ${cutOff} attempts cut off, ${log.length - sent} run again before acknowledgement`);
});

describe("when Redis goes away", { concurrency: true }, () => {
  const outages = {
    killed: [(redis) => redis.kill(), (redis) => redis.restart()],
    frozen: [(redis) => redis.child.kill("SIGSTOP"), (redis) => redis.child.kill("SIGCONT")],
  };
  for (const store of ["redis", "ioredis"]) {
    for (const [name, [stop, resume]] of Object.entries(outages)) {
      test(`${name} under the ${store} client, the answer is 503 until it is back`, { timeout: 60_000 }, async (t) => {
        const redis = await startRedis(t);
        const settings = { ...onSqlite(t), store, location: redis.url };
        const receiver = await startReceiver(t, settings);
        assert.equal(await post(receiver, attempt("before")), "200 accepted");
        await stop(redis);
        assert.equal(await post(receiver, attempt("during")), "503 store_unavailable");
        await resume(redis);
        while ((await post(receiver, attempt("during"))).startsWith("503")) await sleep(100);
        assert.equal(await post(receiver, attempt("before")), "200 duplicate");
        assert.deepEqual(lines(settings.log), ["before", "during"]);
      });
    }
  }
});

test("memory is flat over 100,000 events and as many verifiers", (t) => {
  const output = execFileSync(process.execPath, ["--expose-gc", join(import.meta.dirname, "programs/memory.js")]);
  const { handled, wasmGrowth, heapGrowth } = JSON.parse(output);
  t.diagnostic(`${output}`.trim());
  assert.equal(handled, 110_000);
  // A leak of 16 bytes an event would break either bound.
  assert.ok(wasmGrowth < 1 << 20 && heapGrowth < 1 << 20, `${output}`);
});
