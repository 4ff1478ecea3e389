import { once } from "node:events";

/**
 * Measures a gateway's isolate through the inspector: the heap, array buffers and wasm memory that
 * are live after a collection, in MB. The Worker and its objects share that one isolate.
 */
export async function watchMemory(t, gateway) {
  const socket = new WebSocket(`ws://127.0.0.1:${gateway.inspectorPort}/main`);
  await once(socket, "open");
  t.after(() => socket.close());
  const waiting = new Map();
  socket.addEventListener("message", ({ data }) => {
    const { id, result } = JSON.parse(data);
    waiting.get(id)?.(result);
  });
  const ask = (method) =>
    new Promise((resolve) => {
      waiting.set(waiting.size + 1, resolve);
      socket.send(JSON.stringify({ id: waiting.size, method }));
    });

  const now = async () => {
    const { wasmBytes } = await gateway.control({ collectGarbage: true });
    const { usedSize, embedderHeapUsedSize, backingStorageSize } = await ask("Runtime.getHeapUsage");
    return Math.round((usedSize + embedderHeapUsedSize + backingStorageSize + wasmBytes) / 1e5) / 10;
  };
  return {
    now,
    async peakDuring(work) {
      let [peak, done] = [0, false];
      const working = work().finally(() => (done = true));
      working.catch(() => {});
      while (!done) peak = Math.max(peak, await now());
      await working;
      return peak;
    },
  };
}
