import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { hmac, SCHEMES, setUp, TIMESTAMPED, URL, withHeader } from "./mishaps.js";

const twilio = (signed, url, body = "") => ({
  url,
  body,
  headers: { "x-twilio-signature": hmac("token", signed, "sha1").digest("base64") },
});

test("a retry signed hours ago is a duplicate where the scheme has no window, and stale where it has", async () => {
  for (const scheme of SCHEMES) {
    const { sign, post, received } = setUp(scheme);
    await post(sign("{}"));
    const late = await post(sign("{}", { afterS: -7200 }));
    const fresh = await post(sign("{}", { afterS: 60 }));
    const expected = [TIMESTAMPED.includes(scheme) ? 400 : 200, 200, 1];
    assert.deepEqual([late.status, fresh.status, received.length], expected, scheme);
  }
});

test("Twilio passes behind a proxy that changes the protocol, with or without the port", async () => {
  const inside = "http://localhost:3000/internal?site=1";
  for (const signed of [`${URL}?site=1`, "https://hooks.example.com:443/in?site=1"]) {
    const status = async (options) => (await setUp("twilio", options).post(twilio(signed, inside))).status;
    assert.equal(await status({ secrets: ["token"] }), 401);
    assert.equal(await status({ secrets: ["token"], publicUrl: URL }), 200);
  }
});

test("Twilio passes with an apostrophe in the query, whichever side has escaped it", async () => {
  const spellings = [`${URL}?name=d'Angelo`, `${URL}?name=d%27Angelo`];
  for (const signed of spellings) {
    for (const url of spellings) {
      const route = setUp("twilio", { secrets: ["token"] });
      assert.equal(route.verdict(twilio(signed, url)), "ok");
      assert.equal((await route.post(twilio(signed, url))).status, 200);
    }
  }
});

test("Twilio's repeated form keys are sorted by value too", () => {
  const route = setUp("twilio", { secrets: ["token"] });
  assert.equal(route.verdict(twilio(`${URL}To1To2`, URL, "To=2&To=1")), "ok");
  assert.equal(route.verdict(twilio(`${URL}To2`, URL, "To=2&To=1")), "bad_signature");
});

test("Meta's unsigned handshake is answered before any signature is asked for", async () => {
  const { receiver, received } = setUp("meta", { verifyToken: "agreed" });
  const get = (token) =>
    receiver.fetch(new Request(`${URL}?hub.mode=subscribe&hub.verify_token=${token}&hub.challenge=42`));
  const [right, wrong] = [await get("agreed"), await get("guessed")];
  assert.deepEqual([right.status, await right.text(), wrong.status, received], [200, "42", 403, []]);
});

test("a trailing slash or www is served, never redirected", async () => {
  for (const url of [`${URL}/`, "https://www.example.com/in"]) {
    const { sign, post, received } = setUp("stripe");
    assert.deepEqual([(await post({ ...sign("{}"), url })).status, received.length], [200, 1]);
  }
});

test("of copies that arrive at once, one is handled and none is acknowledged before it", async () => {
  for (const scheme of SCHEMES) {
    const { sign, post, received } = setUp(scheme, { onEvent: setImmediate });
    const attempt = async () => {
      const { status } = await post(sign("{}"));
      assert.ok(status === 503 || (status === 200 && received.length === 1), `${scheme} ${status}`);
    };
    await Promise.all(Array.from({ length: 20 }, attempt));
    assert.equal(received.length, 1, scheme);
  }
});

test("an event whose handler failed is not marked as seen", async () => {
  for (const scheme of SCHEMES) {
    let calls = 0;
    const { sign, post, received } = setUp(scheme, { onEvent: () => calls++ || Promise.reject(new Error("down")) });
    const statuses = [];
    for (const afterS of [0, 1, 2]) statuses.push((await post(sign("{}", { afterS }))).status);
    assert.deepEqual([statuses, received.length], [[503, 200, 200], 1], scheme);
  }
});

test("absent or wrong Basic credentials get a 401 with a challenge, not a 403", async () => {
  const { sign, post } = setUp("bandwidth");
  for (const request of [{ body: "[]" }, withHeader(sign("[]"), "authorization", `Basic ${btoa("varco:wrong")}`)]) {
    const { status, headers } = await post(request);
    assert.deepEqual([status, headers.get("www-authenticate")], [401, 'Basic realm="varco"']);
  }
});
