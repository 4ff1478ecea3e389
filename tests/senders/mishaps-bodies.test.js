import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { BODY_SIGNING_SCHEMES, hmac, SCHEMES, setUp, withHeader } from "./mishaps.js";

/** Under every scheme, `body` arrives byte for byte and no lookalike passes for it. */
async function onlyExactly(body, lookalikes, headers = {}) {
  for (const scheme of BODY_SIGNING_SCHEMES) {
    const { sign, post, received } = setUp(scheme);
    const signed = { ...sign(body).headers, ...headers };
    for (const lookalike of lookalikes) {
      assert.equal((await post({ headers: signed, body: lookalike })).status, 401, scheme);
    }
    assert.equal((await post({ headers: signed, body })).status, 200, scheme);
    assert.deepEqual(received, [Buffer.from(body)], scheme);
  }
}

test("JSON that was parsed and written out again does not pass for the original", () =>
  onlyExactly('{ "total": 1.0 }', ['{"total":1}', '{ "total": 1 }']));

test("emoji are hashed as UTF-8, whether the body is text or bytes", () => {
  const { verify } = setUp("github", { secrets: ["s"] });
  for (const text of ['"🍕"', `"${"🍕".repeat(5000)}"`]) {
    const headers = { "x-hub-signature-256": `sha256=${hmac("s", Buffer.from(text)).digest("hex")}` };
    for (const body of [text, Buffer.from(text)]) assert.equal(verify({ headers, body }).text(), text);
  }
});

test("invalid UTF-8 is accepted if it is signed, and is a 401 if not", () =>
  onlyExactly(Buffer.from('"caffè"', "latin1"), ['"caffè"', Buffer.from('"caffé"', "latin1")]));

test("binary bodies that decode to the same text do not share a signature", () =>
  onlyExactly(Buffer.of(0xff), [Buffer.of(0xfe), "\ufffd"]));

test("escaped accents and at signs, as Meta sends them, stay escaped", () =>
  onlyExactly('{"text":"caff\\u00e8 \\u0040 \\/"}', ['{"text":"caffè @ /"}']));

test("a form is verified as it came, with no second try as JSON", async () => {
  const headers = { "content-type": "application/x-www-form-urlencoded" };
  await onlyExactly("name=Ada", ['{"name":"Ada"}'], headers);
  await onlyExactly('{"name":"Ada"}', ["name=Ada"], headers);
});

test("a signed empty body passes, since verifying parses nothing", () => onlyExactly("", [" "]));

test("a compressed body is verified as sent, and never inflated", async () => {
  const [plain, headers] = ['{"id":"evt_1"}', { "content-encoding": "gzip" }];
  await onlyExactly(gzipSync(plain), [plain], headers);
  await onlyExactly(plain, [gzipSync(plain)], headers);
});

test("a leading byte order mark is signed and kept, and does not hide the JSON", async () => {
  const json = '{"id":"from the body","type":"t"}';
  await onlyExactly(Buffer.from(`\ufeff${json}`), [json]);
  const { sign, verify } = setUp("rolchat");
  const delivery = verify(sign(Buffer.from(`\ufeff${json}`)));
  assert.deepEqual([delivery.id, delivery.type, delivery.json()], ["from the body", "t", JSON.parse(json)]);
});

test("a chunked body is counted while it is read, whatever length it declares", async () => {
  const { sign, post } = setUp("rolchat", { maxBodyBytes: 1000 });
  for (const request of [sign(""), withHeader(sign(""), "content-length", "1")]) {
    let chunks = 0;
    const pull = (stream) => (++chunks > 1000 ? stream.close() : stream.enqueue(new Uint8Array(100)));
    assert.equal((await post({ ...request, body: new ReadableStream({ pull }) })).status, 413);
    assert.ok(chunks < 20, `${chunks} chunks were read`);
  }
});

test("a body with no Content-Length is still read", async () => {
  for (const scheme of SCHEMES) {
    const { sign, post, received } = setUp(scheme);
    const body = Buffer.from("a=1");
    await post({ ...sign(body), body: ReadableStream.from([body]) });
    assert.deepEqual(received, [body], scheme);
  }
});
