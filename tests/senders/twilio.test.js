import { parse, stringify } from "node:querystring";
import { describe } from "node:test";
import twilio from "twilio/lib/webhooks/webhooks.js";
import { createSigner } from "varco";
import { corrupt, DAMAGED_BODIES, damageTo, differential, header, signsAlike } from "./differential.js";

const scheme = "twilio";
const SIGNATURE = "x-twilio-signature";
const SETTINGS = "x-twilio-webhooks-signature-settings";

const fields = (form) => parse(form, "&", "=", { maxKeys: 0 });

/** Signs `signedUrl`, where Twilio wrote the URL otherwise than it arrives. */
function signed(request, { signedUrl = request.url, algorithm } = {}) {
  const params = request.url.includes("bodySHA256") ? {} : fields(request.body);
  const signature = twilio.getExpectedTwilioSignature(request.secret, signedUrl, params, algorithm);
  const settings = algorithm && { [SETTINGS]: `key=webhooks_sharedkey_1,algorithm=${algorithm}` };
  return { ...request, headers: { [SIGNATURE]: signature, ...settings } };
}

function library({ secret, headers, url, body }) {
  const algorithm = twilio.getSignatureAlgorithm(headers[SETTINGS]);
  return url.includes("bodySHA256")
    ? twilio.validateRequestWithBody(secret, headers[SIGNATURE], url, body.toString(), algorithm)
    : twilio.validateRequest(secret, headers[SIGNATURE], url, fields(body.toString()), algorithm);
}

function address(random) {
  const host = random.pick(["hooks.example.com", "Hooks.Example.com", "192.0.2.1", "[2001:db8::1]"]);
  const port = random.pick(["", "", ":8443"]);
  const path = random.pick(["", "/", "/sms", "/a%20b/Voice/", "/caffè/{id}"]);
  const value = () => random.pick(["1", "o'clock", "o%27clock", "a+b", "a%20b", "a/b:c", "%c3%a8", "è", "<~*>", ""]);
  const query = ["to", "lang"].slice(random.below(3)).map((name) => `${name}=${value()}`);
  return `${random.pick(["https", "http"])}://${host}${port}${path}${query.length ? "?" : ""}${query.join("&")}`;
}

const withQuery = (url, item) => `${url}${url.includes("?") ? "&" : "?"}${item}`;
const withoutPort = (url) => url.replace(":8443", "");
const withPort = (url) =>
  url.includes(":8443") ? url : url.replace(/^\w+:\/\/[^/?]+/, url.startsWith("https") ? "$&:443" : "$&:80");
const parsed = (url) => new URL(url).href;
const reencoded = (url) => parsed(url).replace(/(?<=\?).+/, (query) => stringify(parse(query)));
const signedAs = (spell) => (request) => signed(request, { signedUrl: spell(request.url) });

function form(random) {
  const name = () => random.pick(["Body", "body", "From", "MediaUrl1", "MediaUrl10", random.text(3)]);
  const pairs = Array.from({ length: random.below(12) }, () => [name(), random.text(random.pick([1, 20, 900]))]);
  const body = new URLSearchParams([["MessageSid", `SM${random.word()}`], ...pairs]).toString();
  return signed({ secret: random.word(), url: address(random), body });
}

function json(random) {
  const body = random.json();
  const url = withQuery(address(random), `bodySHA256=${twilio.getExpectedBodyHash(body)}`);
  return signed({ secret: random.word(), url, body });
}

const VALID = {
  "SHA-256": (request) => signed(request, { algorithm: "HMAC_SHA256" }),
  "SHA-1 by name": (request) => signed(request, { algorithm: "hmac_sha1" }),
  "signed without the port": signedAs(withoutPort),
  "signed with the port": signedAs(withPort),
  "signed as a URL parser writes it": signedAs(parsed),
  "signed as a URL parser writes it, with the port": signedAs((url) => withPort(parsed(url))),
  "signed as querystring writes it": signedAs(reencoded),
  "signed as querystring writes it, with the port": signedAs((url) => withPort(reencoded(url))),
};
const DAMAGED = {
  ...damageTo(SIGNATURE),
  "no signature": header(SIGNATURE, () => undefined),
  "another token": ({ secret }) => ({ secret: `${secret}0` }),
  "the other protocol": ({ url }) => ({ url: url.replace(/^https?/, (old) => (old === "http" ? "https" : "http")) }),
  "another query": ({ url }) => ({ url: withQuery(url, "admin=1") }),
  "another port": signedAs((url) => withPort(withoutPort(url)).replace(/:(443|80)\b/, ":81")),
  "the other hash": header(SETTINGS, () => "algorithm=HMAC_SHA256"),
};
const sign = ({ secret, body, url }) => createSigner({ scheme, secrets: [secret] }).sign({ body, url });

describe("forms", () => {
  const SIMPLE = "https://example.com/sms";
  const arriving = (url, signedUrl) => (request) => signed({ ...request, url }, { signedUrl });
  differential({
    scheme,
    generate: form,
    library,
    valid: {
      ...VALID,
      "fields in another order": ({ body }) => ({ body: body.split("&").reverse().join("&") }),
      "every field twice": ({ body }) => ({ body: `${body}&${body}` }),
      "spaces as %20": ({ body }) => ({ body: body.replaceAll("+", "%20") }),
      "no fields": (request) => signed({ ...request, body: "" }),
    },
    damaged: {
      ...DAMAGED,
      "a changed character in the form": ({ body }, random) => ({ body: corrupt(body, random, body.indexOf("=")) }),
      "a longer value": ({ body }) => ({ body: `${body}0` }),
      "one more field": ({ body }) => ({ body: `${body}&Admin=1` }),
      "one field fewer": ({ body }) => ({ body: body.split("&").slice(1).join("&") }),
    },
    onlyVarco: {
      "base64 without padding": header(SIGNATURE, (value) => value.replace("=", "")),
      "white space around the token": ({ secret }) => ({ secret: `${secret}\r\n` }),
      "a URL signed without its credentials": arriving("https://user:pass@example.com/sms", SIMPLE),
      "a URL signed without its fragment": arriving(`${SIMPLE}#rc=2&rp=5xx`, SIMPLE),
    },
    onlyLibrary: {
      "invalid bytes in place of U+FFFD": (request) => ({ ...signed({ ...request, body: "a=\ufffd" }), body: "a=%FF" }),
      "a URL signed with its credentials": arriving("https://user:pass@example.com/sms"),
      "a URL signed with its fragment": arriving(`${SIMPLE}#rc=2`),
      "a URL signed with its dot segments resolved": arriving("https://example.com/a/../sms", SIMPLE),
      "a URL signed with its host in Punycode": arriving("https://caffè.example/", parsed("https://caffè.example/")),
      "a URL signed with its query regrouped": arriving(`${SIMPLE}?a=1&b=2&a=3`, `${SIMPLE}?a=1&a=3&b=2`),
      "over 10,000 fields": (request) => signed({ ...request, body: "a=1&".repeat(10_001).slice(0, -1) }),
    },
  });
  signsAlike({ scheme, generate: form, sign });
});

describe("JSON", () => {
  differential({
    scheme,
    generate: json,
    library,
    valid: VALID,
    damaged: {
      ...DAMAGED,
      ...DAMAGED_BODIES,
      "another body with its own hash": ({ url }) => ({
        body: "{}",
        url: url.replace(/\w{64}$/, twilio.getExpectedBodyHash("{}")),
      }),
    },
    onlyVarco: {
      "upper-case hex": (request) =>
        signed({ ...request, url: request.url.replace(/\w{64}$/, (hash) => hash.toUpperCase()) }),
    },
  });
  signsAlike({ scheme, generate: json, sign });
});
