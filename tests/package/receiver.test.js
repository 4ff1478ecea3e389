import assert from "node:assert/strict";
import { test } from "node:test";
import { memoryStore } from "varco";
import { outcome, setUp, URL_OF_RECEIVER } from "./support.js";

const DAY_MS = 86_400_000;

test("an identity is remembered for dedupDays, 35 by default", async () => {
  for (const dedupDays of [undefined, 7]) {
    const { post, sign, clock } = setUp({ dedupDays });
    assert.equal(await post(sign()), "200 accepted");
    clock.ms += (dedupDays ?? 35) * DAY_MS - 1;
    assert.equal(await post(sign()), "200 duplicate");
    clock.ms += 1;
    assert.equal(await post(sign()), "200 accepted");
  }
});

test("receivers that share a store keep apart by scheme and by name", async () => {
  const store = memoryStore();
  const outcomes = [];
  for (const options of [{}, { scheme: "stripe" }, { name: "second" }, { name: "second" }]) {
    const { post, sign } = setUp({ store, ...options });
    outcomes.push(await post(sign()));
  }
  assert.deepEqual(outcomes, ["200 accepted", "200 accepted", "200 accepted", "200 duplicate"]);
});

test("a forged request never touches the store", async (t) => {
  const store = memoryStore();
  const take = t.mock.method(store, "setIfAbsent");
  const { post, sign } = setUp({ scheme: "rolchat", store });
  assert.equal(await post({ ...sign(), body: "{}" }), "401 bad_signature");
  assert.equal(take.mock.callCount(), 0);
});

test("the size limit is inclusive, and stops an endless body", async () => {
  const { post, sign } = setUp();
  assert.equal(await post(sign(new Uint8Array(5 << 20))), "200 accepted");
  assert.equal(await post(sign(new Uint8Array((5 << 20) + 1))), "413 body_too_large");
  let pulled = 0;
  const body = new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(1 << 20), pulled++) });
  assert.equal(await post({ ...sign(), body }), "413 body_too_large");
  assert.ok(pulled <= 8);
});

test("a declared length over the limit is refused before any reading", async () => {
  const { post } = setUp({ maxBodyBytes: 10 });
  const silent = { method: "POST", body: new ReadableStream(), headers: { "content-length": "11" } };
  assert.equal(await post(silent), "413 body_too_large");
});

test("a body is joined as bytes at every split point", async () => {
  const { post, sign, handled } = setUp();
  const bytes = Buffer.from('{"text":"caffè 😀"}');
  for (let at = 0; at <= bytes.length; at++) {
    const body = ReadableStream.from([bytes.subarray(0, at), bytes.subarray(at)]);
    assert.equal(await post({ ...sign(bytes), body }), "200 accepted");
    assert.deepEqual(Buffer.from(handled[at].body), bytes);
  }
  assert.equal(await post({ ...sign(""), body: null }), "200 accepted");
});

test("a slow upload gains no time", async () => {
  const { post, sign, clock } = setUp();
  const request = sign();
  async function* slowly() {
    clock.ms += 301_000;
    yield Buffer.from(request.body);
  }
  assert.equal(await post({ ...request, body: ReadableStream.from(slowly()) }), "400 stale_timestamp");
});

test("a body that broke off, or was read before, gets a 503", async () => {
  const { post, sign, receiver } = setUp();
  const broken = new ReadableStream({ pull: (stream) => stream.error(new Error("reset")) });
  assert.equal(await post({ ...sign(), body: broken }), "503 body_incomplete");
  const used = new Request(URL_OF_RECEIVER, sign());
  await used.json();
  assert.equal(await outcome(await receiver.fetch(used)), "503 body_consumed");
});

test("allowIps reads the address that the adapter or the proxy gives, and no other", async () => {
  const allowIps = ["203.0.113.0/24"];
  const from = ({ sign }, value) => ({ ...sign(), headers: { ...sign().headers, "x-forwarded-for": value } });
  const direct = setUp({ allowIps });
  assert.equal(await direct.post(from(direct, "203.0.113.9")), "503 misconfigured");
  assert.equal((await direct.receiver.handle({ ...from(direct, "203.0.113.9"), url: "/", ip: "::1" })).status, 403);
  assert.equal((await direct.receiver.handle({ ...direct.sign(), url: "/", ip: "::ffff:203.0.113.9" })).status, 200);
  const proxied = setUp({ allowIps, ipHeader: "X-Forwarded-For" });
  assert.equal(await proxied.post(from(proxied, "203.0.113.9, 198.51.100.1")), "403 source_not_allowed");
  assert.equal(await proxied.post(proxied.sign()), "403 source_not_allowed");
  assert.equal(await proxied.post(from(proxied, "198.51.100.1, 203.0.113.9")), "200 accepted");
});

test("requireUserAgent takes the sender's own, or any text", async () => {
  for (const [requireUserAgent, expected] of [
    [true, "200 accepted"],
    ["other/1", "403 source_not_allowed"],
  ]) {
    const { post, sign } = setUp({ requireUserAgent });
    assert.equal(await post(sign()), expected);
  }
});

test("each sender gets the answers that it needs", async () => {
  const wrongMethod = await setUp().send({ method: "GET" });
  assert.deepEqual([wrongMethod.status, wrongMethod.headers.get("allow")], [405, "POST"]);

  const meta = setUp({ scheme: "meta", verifyToken: "token" });
  const handshake = (token) =>
    meta.send({}, `${URL_OF_RECEIVER}?hub.mode=subscribe&hub.challenge=42&hub.verify_token=${token}`);
  assert.equal(await (await handshake("token")).text(), "42");
  assert.equal(await outcome(await handshake("guess")), "403 wrong_verify_token");

  const challenge = await setUp({ scheme: "bandwidth" }).send({ method: "POST", body: "[]" });
  assert.deepEqual([challenge.status, challenge.headers.get("www-authenticate")], [401, 'Basic realm="varco"']);

  const twilio = setUp({ scheme: "twilio", publicUrl: URL_OF_RECEIVER });
  const twiml = await twilio.send(twilio.sign("Body=Hi", { url: `${URL_OF_RECEIVER}?a=1` }), "http://inner/x?a=1");
  assert.equal(twiml.headers.get("content-type"), "text/xml");
  assert.match(await twiml.text(), /<Response\/>/);
});

test("by default the receiver's own faults are logged, and strangers' are not", async (t) => {
  const log = t.mock.method(console, "error", () => {});
  const cause = new Error("the database is down");
  const { post, send, sign } = setUp({ onError: undefined, onEvent: () => Promise.reject(cause) });
  await post({ ...sign(), body: "forged" });
  const response = await send(sign());
  assert.doesNotMatch(await response.text(), /database/);
  assert.deepEqual(
    log.mock.calls.map((call) => call.arguments[1]),
    [cause],
  );
});

test("an onError that fails does not change the answer", async (t) => {
  t.mock.method(console, "error", () => {});
  for (const onError of [() => assert.fail(), async () => assert.fail()]) {
    assert.equal(await setUp({ onError }).post({ method: "POST" }), "400 missing_header");
  }
});
