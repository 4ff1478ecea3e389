// A RolChat receiver that appends the id of each event that it handles to the file `log`.

import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { createReceiver } from "varco";
import { nodeHandler } from "varco/node";
import { redisStore } from "varco/redis";
import { sqliteStore } from "varco/sqlite";

const { secrets, store, location, log, handlerMs = 0, dieInHandler, storeAheadMs = 0 } = JSON.parse(process.argv[2]);

const stores = {
  sqlite: () => sqliteStore(location, { now: () => new Date(Date.now() + storeAheadMs) }),
  async redis() {
    const client = (await import("redis")).createClient({ url: location });
    return redisStore(await client.on("error", () => {}).connect());
  },
  ioredis: async () => redisStore(new (await import("ioredis")).Redis(location).on("error", () => {})),
};

const receiver = createReceiver({
  scheme: "rolchat",
  secrets,
  store: await stores[store](),
  async onEvent({ id }) {
    if (dieInHandler) process.kill(process.pid, "SIGKILL");
    await sleep(handlerMs);
    appendFileSync(log, `${id}\n`);
  },
  onError() {},
});
const server = createServer(nodeHandler(receiver));
server.listen(0, "127.0.0.1", () => console.log(`listening on ${server.address().port}`));
