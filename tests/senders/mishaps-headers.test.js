import assert from "node:assert/strict";
import { test } from "node:test";
import { createVerifier, generateSecret } from "varco";
import { hmac, NOW_S, SCHEMES, setUp, TIMESTAMPED, withHeader } from "./mishaps.js";

const LISTS = [
  ["gestionesala", "x-gestionesala-signature", ","],
  ["stripe", "stripe-signature", ","],
  ["standard-webhooks", "webhook-signature", " "],
];

test("header names are found in any letter case", () => {
  for (const scheme of SCHEMES) {
    const route = setUp(scheme);
    const { body, headers } = route.sign("{}");
    for (const spell of [(name) => name.toUpperCase(), (name) => name.replace(/\b./g, (c) => c.toUpperCase())]) {
      const spelt = Object.fromEntries(Object.entries(headers).map(([name, value]) => [spell(name), value]));
      assert.equal(route.verdict({ body, headers: spelt }), "ok", scheme);
    }
  }
});

test("a header sent twice is a longer list of signatures, but never a timestamp or an id", () => {
  for (const [scheme, name, verdict] of [
    ["gestionesala", "x-gestionesala-signature", "ok"],
    ["standard-webhooks", "webhook-signature", "ok"],
    ["gestionesala", "x-gestionesala-timestamp", "malformed_header"],
    ["stripe", "stripe-signature", "malformed_header"],
    ["rolchat", "x-rolchat-nonce", "malformed_header"],
    ["rolchat-automation", "x-rolchat-delivery-id", "malformed_header"],
    ["gestionesala", "x-gestionesala-idempotency-key", "bad_signature"],
    ["standard-webhooks", "webhook-id", "bad_signature"],
  ]) {
    const route = setUp(scheme);
    const request = route.sign("{}");
    const twice = [request.headers[name], request.headers[name]];
    for (const value of [twice, twice.join(", ")]) {
      assert.equal(route.verdict(withHeader(request, name, value)), verdict, name);
    }
  }
});

test("of two signatures in a rotation, either may be the right one", () => {
  for (const [scheme] of LISTS) {
    const [ours, other] = [generateSecret(scheme), generateSecret(scheme)];
    const route = setUp(scheme, { secrets: [ours] });
    assert.equal(route.verdict(route.sign("{}", { by: [ours, other] })), "ok", scheme);
    assert.equal(route.verdict(route.sign("{}", { by: [other, ours] })), "ok", scheme);
    assert.equal(route.verdict(route.sign("{}", { by: [other, other] })), "bad_signature", scheme);
  }
});

test("of two secrets, the first one's failure does not refuse the request", () => {
  for (const scheme of SCHEMES) {
    const secrets = [generateSecret(scheme), generateSecret(scheme)];
    const { sign, verify } = setUp(scheme, { secrets });
    const matched = secrets.map((secret) => verify(sign("{}", { by: [secret] })).secretIndex);
    assert.deepEqual(matched, [0, 1], scheme);
  }
});

test("a short, long, empty or multibyte signature is a 401, not an exception", () => {
  for (const scheme of SCHEMES) {
    const { sign, verify } = setUp(scheme);
    const request = sign("{}");
    const name = Object.keys(request.headers).findLast((name) => /signature|authorization/.test(name));
    const [tag] = request.headers[name].match(/[\w+/]{20,}=*$/);
    for (const wrong of [
      "",
      tag.slice(0, 8),
      tag.repeat(2),
      tag.repeat(200),
      `è${tag.slice(1)}`,
      `🍕${tag.slice(4)}`,
    ]) {
      const damaged = withHeader(request, name, request.headers[name].replace(tag, wrong));
      assert.throws(() => verify(damaged), { code: "bad_signature", status: 401 }, `${scheme} ${wrong}`);
    }
  }
});

test("a list item with no separator in it is skipped", () => {
  for (const [scheme, name, separator] of LISTS) {
    const route = setUp(scheme);
    const request = route.sign("{}");
    const list = ["t", "v1", "", request.headers[name], "junk"].join(separator);
    assert.equal(route.verdict(withHeader(request, name, list)), "ok", scheme);
  }
});

test("a secret saved with a newline, a space or a byte order mark still works", () => {
  for (const scheme of SCHEMES) {
    const secret = generateSecret(scheme);
    for (const saved of [`${secret}\n`, ` ${secret} `, `\ufeff${secret}\r\n`]) {
      const route = setUp(scheme, { secrets: [saved] });
      assert.equal(route.verdict(route.sign("{}", { by: [secret] })), "ok", scheme);
    }
  }
});

test("a secret that is empty, blank or decodes to nothing is an error of configuration", () => {
  const refused = (scheme, secret) =>
    assert.throws(() => createVerifier({ scheme, secrets: [secret] }), { code: "misconfigured", status: 503 });
  for (const scheme of SCHEMES) for (const secret of [undefined, "", " \n"]) refused(scheme, secret);
  for (const secret of ["whsec_", "whsec_=", "whsec_!!!!"]) refused("standard-webhooks", secret);
  refused("bandwidth", ":");
});

test("whether a key is the secret's text or its decoded bytes is fixed for each scheme", () => {
  const verdicts = (scheme, secret, headersFor) => {
    const route = setUp(scheme, { secrets: [secret] });
    return [secret.value ?? secret, "key"].map((key) => route.verdict({ body: "", headers: headersFor(key) }));
  };
  const stripe = (key) => ({ "stripe-signature": `t=${NOW_S},v1=${hmac(key, `${NOW_S}.`).digest("hex")}` });
  const standard = (key) => ({
    "webhook-id": "e",
    "webhook-timestamp": NOW_S,
    "webhook-signature": `v1,${hmac(key, `e.${NOW_S}.`).digest("base64")}`,
  });
  const [asText, decoded] = [
    ["ok", "bad_signature"],
    ["bad_signature", "ok"],
  ];
  assert.deepEqual(verdicts("stripe", "whsec_a2V5", stripe), asText);
  assert.deepEqual(verdicts("stripe", { value: "a2V5", encoding: "base64url" }, stripe), decoded);
  assert.deepEqual(verdicts("standard-webhooks", "whsec_a2V5", standard), decoded);
  assert.deepEqual(verdicts("standard-webhooks", { value: "whsec_a2V5", encoding: "text" }, standard), asText);
});

test('a secret pasted with "v1," before it is named as the mistake', () => {
  assert.throws(() => createVerifier({ scheme: "standard-webhooks", secrets: ["v1,whsec_a2V5"] }), /starts with "v1,"/);
});

test("a timestamp that is not digits is refused even if it is signed", () => {
  const route = setUp("stripe", { secrets: ["s"] });
  for (const time of ["NaN", "now", "Infinity", "1.79e9", `${NOW_S}.5`, `0x${NOW_S.toString(16)}`, ""]) {
    const headers = { "stripe-signature": `t=${time},v1=${hmac("s", `${time}.`).digest("hex")}` };
    assert.equal(route.verdict({ headers, body: "" }), "malformed_header", time);
  }
});

test("a timestamp in the future is refused like one in the past, and so is one in milliseconds", () => {
  for (const scheme of TIMESTAMPED) {
    const route = setUp(scheme);
    const verdicts = [-300, 300, -301, 301, NOW_S * 999].map((afterS) => route.verdict(route.sign("{}", { afterS })));
    assert.deepEqual(verdicts, ["ok", "ok", "stale_timestamp", "stale_timestamp", "stale_timestamp"], scheme);
  }
});
