import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { createSigner } from "varco";
import { causes, click, drop, open, rawRequest, verdict } from "./support.js";

const SECRET = "a secret for tests";
const sign = (body, more) => createSigner({ scheme: "rolchat", secrets: [SECRET] }).sign({ body, ...more });

test("it opens verified, and each broken example shows its cause", async (t) => {
  const page = await open(t);
  assert.equal(await verdict(page), "verified");
  const expected = {
    "Reformatted JSON": ["json_reserialised"],
    "Extra newline": ["trailing_newline"],
    "Line ends": ["line_ends"],
    "Lost BOM": ["byte_order_mark"],
    "Garbled accent": ["text_encoding"],
    "Quoted secret": ["secret_quoted"],
    "Encoded secret": ["secret_encoding"],
    "Wrong secret": [],
    "Body-only signature": ["body_only_signature"],
    "Wrong scheme": ["other_scheme"],
    "Proxied URL": ["signed_url"],
    Milliseconds: ["milliseconds"],
    "Slow clock": ["clock_skew"],
  };
  assert.deepEqual(await page.locator("#examples button").allTextContents(), ["Genuine", ...Object.keys(expected)]);
  for (const [label, codes] of Object.entries(expected)) {
    await click(page, label);
    assert.deepEqual([await verdict(page), await causes(page)], ["rejected", codes], label);
  }
  assert.match(await page.textContent("#result"), /7 min 20 s behind.*HTTP 400.*tries again after 1 min/s);
  await click(page, "Wrong secret");
  assert.match(await page.textContent("#result"), /organisation's secret.*rotated.*Ruled out.*JSON/s);
});

test("following the advice makes a request verify", async (t) => {
  const page = await open(t);
  for (const [label, fix] of Object.entries({
    "Encoded secret": () => page.selectOption("#encoding", "base64url"),
    "Wrong scheme": () => page.selectOption("#scheme", "rolchat-automation"),
    "Proxied URL": () => page.fill("#url", "https://example.com/webhooks"),
    "Slow clock": () => page.check("#as-sent"),
    "Extra newline": async () => {
      await page.press("#request", "Control+End");
      await page.press("#request", "Backspace");
    },
  })) {
    await click(page, label);
    await fix();
    assert.equal(await verdict(page), "verified", label);
  }
});

test("an example never goes stale, but a pasted request does", async (t) => {
  const page = await open(t);
  await page.clock.setFixedTime(Date.now() + 900_000);
  await page.selectOption("#scheme", "gestionesala");
  assert.equal(await verdict(page), "verified");
  await page.selectOption("#scheme", "");
  await page.fill("#secret", SECRET);
  await page.fill("#request", rawRequest(sign("{}"), "{}").toString());
  assert.deepEqual(await causes(page), ["clock_skew"]);
});

test("headers and body can be typed apart, and the checks follow", async (t) => {
  const page = await open(t);
  await click(page, "Headers and body");
  assert.equal(await verdict(page), "verified");
  const headers = sign("{}");
  await page.fill("#headers", rawRequest(headers).toString());
  await page.fill("#body", "{");
  await page.fill("#secret", SECRET);
  assert.deepEqual(await page.locator("[data-state=failed] strong").allTextContents(), ["Signature"]);
  await page.fill("#body", "{}");
  assert.equal(await verdict(page), "verified");
  assert.equal(await page.textContent("#scheme option"), "Detected: RolChat");

  await page.fill("#secret", `SECRET=${SECRET}`);
  const bare = headers["x-rolchat-signature"].replace("sha256=", "");
  await page.fill("#headers", rawRequest({ ...headers, "x-rolchat-signature": bare }).toString());
  assert.deepEqual(await causes(page), ["secret_prefix", "signature_format"]);
});

test("a file keeps its exact bytes, as a request or as a body", async (t) => {
  const page = await open(t);
  const body = Buffer.from('{"a":\r\n"\xff"}', "latin1");
  await page.fill("#secret", SECRET);
  await page.setInputFiles("#file", { name: "a.http", mimeType: "text/plain", buffer: rawRequest(sign(body), body) });
  await page.waitForSelector("[data-verdict=verified]");
  assert.deepEqual(await page.locator(".invisible").allTextContents(), ["\\r", "\\n", "\\xFF"]);
  for (const mode of ["Headers and body", "Whole request"]) {
    await click(page, mode);
    assert.equal(await verdict(page), "verified");
  }
  await page.fill("#request", rawRequest(sign(body)).toString());
  assert.equal(await verdict(page), "rejected");
  await drop(page, body);
  assert.equal(await verdict(page), "verified");
});

test("what cannot be read is explained", async (t) => {
  const page = await open(t);
  for (const [text, words] of [
    ["", /no request/],
    ["curl -d @body.json https://example.com", /reads a file/],
    ["a: b", /known sender/],
  ]) {
    await page.fill("#request", text);
    assert.equal(await verdict(page), "rejected");
    assert.match(await page.textContent("#verdict"), words);
  }
});

test("markup in a header or body stays text", async (t) => {
  const page = await open(t);
  const markup = "</pre><img/src=x/onerror=alert(1)><script>alert(2)</script>";
  const body = JSON.stringify({ id: markup });
  const headers = createSigner({ scheme: "gestionesala", secrets: [markup] }).sign({ body });
  await page.fill("#secret", markup);
  await page.fill("#request", rawRequest({ ...headers, host: markup }, body).toString());
  assert.equal(await verdict(page), "verified");
  assert.equal((await page.textContent("#result")).split(markup).length - 1, 3);
  assert.equal(await page.locator("body img, body script").count(), 0);
});

test("a 1 MB body is kept out of the text box and judged off the main thread", async (t) => {
  const page = await open(t, { permissions: ["clipboard-read", "clipboard-write"] });
  const event = {
    id: "evt_1",
    rows: Array.from({ length: 25_000 }, (_, n) => ({ n, note: "caffè e cornetto / due" })),
  };
  const body = JSON.stringify(event);
  assert.ok(body.length > 1_000_000);
  const headers = sign(body);
  await page.fill("#secret", SECRET);

  await page.evaluate((text) => navigator.clipboard.writeText(text), rawRequest(headers, body).toString());
  await page.press("#request", "Control+A");
  await Promise.all([page.waitForEvent("worker"), page.press("#request", "Control+V")]);
  assert.equal(await verdict(page), "verified");
  assert.ok((await page.inputValue("#request")).length < 5000);
  assert.ok((await page.textContent("#result")).length < 5000);

  await drop(page, JSON.stringify(event, null, 1));
  assert.deepEqual(await causes(page), ["json_reserialised"]);
});

test("the page's verdict agrees with the first request of every shared vector", async (t) => {
  const page = await open(t);
  const cases = JSON.parse(readFileSync("tests/vectors/cases.json", "utf8"));
  const set = (id, value) =>
    page.locator(id).evaluate((field, text) => {
      field.value = text;
      field.dispatchEvent(new Event("input", { bubbles: true }));
    }, value);
  for (const { name, scheme, secrets, steps } of cases) {
    const [{ now, headers, body_base64, expect }] = steps;
    await page.clock.setFixedTime(now * 1000);
    await set("#scheme", scheme);
    await drop(page, rawRequest(headers, Buffer.from(body_base64, "base64")));
    const verdicts = [];
    for (const secret of secrets) verdicts.push(await set("#secret", secret).then(() => verdict(page)));
    assert.equal(verdicts.includes("verified"), expect.status === 200, `${scheme}: ${name}`);
  }
});
