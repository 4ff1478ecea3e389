import { freePort, startProcess, temporaryFolder } from "./processes.js";

/** A real Redis on loopback, which keeps its data across `kill` and `restart`. */
export async function startRedis(t) {
  const port = await freePort();
  const settings = { bind: "127.0.0.1", port, dir: temporaryFolder(t), appendonly: "yes", appendfsync: "always" };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, `${value}`]);
  const redis = {
    url: `redis://127.0.0.1:${port}`,
    restart: async () => Object.assign(redis, await startProcess(t, "redis-server", args, /Ready to accept/)),
  };
  return redis.restart();
}
