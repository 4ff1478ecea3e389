// Prints how the wasm's memory and the heap grow over a second helping of the same work. Needs --expose-gc.

import { createReceiver, createSigner, createVerifier, memoryStore } from "varco";

let memory;
WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(...args) {
    super(...args);
    memory = this.exports.memory;
  }
};

let ms = Date.UTC(2027, 0, 1);
const now = () => new Date(ms);
const options = { scheme: "rolchat", secrets: ["a secret"] };
const signer = createSigner(options);
let handled = 0;
const onEvent = (delivery) => delivery.type && handled++;
const receiver = createReceiver({ ...options, now, onEvent, dedupDays: 7, store: memoryStore({ now }) });

async function work(events) {
  for (let at = 0; at < events; at++) {
    ms += 600_000;
    const body = `{"pad":"${"x".repeat(at % 1000 ? 500 : 500_000)}","type":"t","id":"evt_${ms}"}`;
    const request = { method: "POST", url: "/", body, headers: signer.sign({ body, now: now() }) };
    await receiver.handle(request);
    if (at % 10 === 0) await receiver.handle({ ...request, body: "forged" });
    createVerifier(options).verify({ ...request, now: now() });
    try {
      if (at % 10 === 0) createVerifier(at % 20 ? { ...options, idPointer: "?" } : { ...options, secrets: ["a", " "] });
    } catch {}
  }
  globalThis.gc();
  return [memory.buffer.byteLength, process.memoryUsage().heapUsed];
}

const before = await work(10_000);
const after = await work(100_000);
console.log(JSON.stringify({ handled, wasmGrowth: after[0] - before[0], heapGrowth: after[1] - before[1] }));
