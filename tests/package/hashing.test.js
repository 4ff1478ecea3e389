// The wasm hashes small bodies, the host's one-shot hash middling ones, and its streaming hash large ones.

import assert from "node:assert/strict";
import crypto from "node:crypto";
import { test } from "node:test";
import { seeded } from "./support.js";

const now = new Date(1_790_000_000_000);
const secrets = ["a secret"];
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, at) => from + at);
// Every length around the seams, and the edges of every block and of its padding up to past the last seam.
const LENGTHS = new Set([
  ...range(0, 300),
  ...range(0, 520).flatMap((block) => [44, 45, 52, 53, 54, 55, 56, 63, 64, 65].map((rest) => 64 * block + rest)),
  ...range(32_768 - 70, 32_768 + 140),
  1 << 20,
]);

/** A new copy of the package, past the point at which it looks for the host's hash. */
async function load(t, name, hostCrypto) {
  const lookUp = t.mock.method(process, "getBuiltinModule", () => hostCrypto);
  const varco = await import(`../../dist/index.js?${name}`);
  varco.createSigner({ scheme: "meta", secrets }).sign({ body: new Uint8Array(1 << 20) });
  assert.equal(lookUp.mock.callCount(), 1);
  lookUp.mock.restore();
  return varco;
}

test("both hashes agree with createHmac at every block boundary", async (t) => {
  const used = new Set();
  const counted =
    (name) =>
    (...args) =>
      used.add(name) && crypto[name](...args);
  const copies = [
    await load(t, "host", { hash: counted("hash"), createHash: counted("createHash") }),
    await load(t, "wasm"),
  ];
  const below = seeded(2);
  const noise = Buffer.from(Array.from({ length: 1 << 20 }, () => 32 + below(95)));
  const verifiers = copies.map((varco) =>
    ["stripe", "meta"].map((scheme) => varco.createVerifier({ scheme, secrets })),
  );

  for (const length of LENGTHS) {
    const bytes = noise.subarray(0, length);
    const tag = (head) => crypto.createHmac("sha256", secrets[0]).update(head).update(bytes).digest("hex");
    const headers = {
      "stripe-signature": `t=1790000000,v1=${tag("1790000000.")}`,
      "x-hub-signature-256": `sha256=${tag("")}`,
    };
    const digest = crypto.hash("sha256", bytes);
    const damaged = Buffer.from(length ? bytes : [0]);
    damaged[damaged.length - 1] ^= 1;
    for (const verifier of verifiers.flat()) {
      const body = below(2) ? bytes : bytes.toString();
      assert.equal(verifier.verify({ headers, body, now }).id, digest, `${length} bytes`);
      assert.throws(() => verifier.verify({ headers, body: damaged, now }), { code: "bad_signature" });
    }
  }
  assert.deepEqual([...used].sort(), ["createHash", "hash"]);
});

test("an id or type is read whole wherever the start of a large body cuts it", async () => {
  const { createSigner, createVerifier } = await import("varco");
  const signer = createSigner({ scheme: "stripe", secrets });
  const verifier = createVerifier({ scheme: "stripe", secrets, idPointer: "/n" });
  for (const id of [1234567890, "a😀😀b"]) {
    for (const offset of [0, ...range(1990, 2060), 100_000]) {
      const text = JSON.stringify({ before: "x".repeat(offset), n: id, type: "t😀t", after: "y".repeat(40_000) });
      for (const body of [text, Buffer.from(text)]) {
        const delivery = verifier.verify({ body, headers: signer.sign({ body }) });
        assert.deepEqual([delivery.id, delivery.type], [`${id}`, "t😀t"], `at ${offset}`);
      }
    }
  }
});
