import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { createClient } from "redis";
import { createReceiver, memoryStore, type SchemeName, type Store } from "varco";
import { redisStore } from "varco/redis";
import { sqliteStore } from "varco/sqlite";
import { inTurns, type Rival, table } from "../report.ts";
import { eventBody, SECRET, signedHeaders } from "./events.ts";

/** New 1 KiB events a second through `receiver.fetch`, with a handler that does nothing. */
function throughput(store: Store, scheme: SchemeName, concurrency: number): Rival {
  const receiver = createReceiver({ scheme, secrets: [SECRET], store, onEvent() {} });
  return async () => {
    const requests = Array.from({ length: concurrency === 1 ? 200 : 1000 }, () => {
      const body = new Uint8Array(eventBody(1024, crypto.randomUUID()));
      return new Request("http://localhost/", { method: "POST", body, headers: signedHeaders(scheme, body) });
    });
    const [count, start] = [requests.length, performance.now()];
    async function send(): Promise<void> {
      for (let request = requests.pop(); request; request = requests.pop()) {
        const answer = await (await receiver.fetch(request)).text();
        if (!answer.includes('"accepted"')) throw new Error(answer);
      }
    }
    await Promise.all(Array.from({ length: concurrency }, send));
    return (count * 1000) / (performance.now() - start);
  };
}

const folder = mkdtempSync(join(tmpdir(), "varco-bench-"));
const path = join(folder, "redis.sock");
const server = spawn("redis-server", ["--port", "0", "--unixsocket", path, "--dir", folder, "--save", ""]);
process.once("exit", () => server.kill());
await new Promise((resolve, reject) => {
  server.once("error", reject).once("exit", () => reject(new Error("redis-server did not start")));
  server.stdout.on("data", (text) => /ready to accept/i.test(text) && resolve(undefined));
});
const client = await createClient({ socket: { path, tls: false } }).connect();
const [io, sqlite] = [new Redis(path), sqliteStore(join(folder, "varco.db"))];
const stores = { memory: memoryStore(), SQLite: sqlite, redis: redisStore(client), ioredis: redisStore(io) };

const row = table({
  title: "Receiving, in events a second, without HTTP. SQLite syncs to disk; Redis is on a Unix socket and does not.",
  rivals: Object.keys(stores),
});
for (const scheme of ["gestionesala", "rolchat"] as const) {
  for (const concurrency of [1, 64]) {
    const rivals = Object.entries(stores).map(([name, store]) => [name, throughput(store, scheme, concurrency)]);
    row(`${scheme}, ${concurrency} at a time`, await inTurns(Object.fromEntries(rivals), 7));
  }
}

client.destroy();
io.disconnect();
sqlite.close();
server.kill();
rmSync(folder, { recursive: true });
