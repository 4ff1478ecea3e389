import { createHmac } from "node:crypto";
import Stripe from "stripe";
import { createSigner } from "varco";
import { at, DAMAGED_BODIES, damageTo, differential, header, NOW_S, signsAlike } from "./differential.js";

const scheme = "stripe";
const NAME = "stripe-signature";

function signed(request) {
  const { secret, body: payload, timestamp } = request;
  return { ...request, headers: { [NAME]: Stripe.webhooks.generateTestHeaderString({ secret, payload, timestamp }) } };
}

/** For what the library's own signer would alter. */
function signedAsIs({ secret, timestamp }, body, written = timestamp) {
  const tag = createHmac("sha256", secret).update(`${written}.`).update(body).digest("hex");
  return { body, headers: { [NAME]: `t=${written},v1=${tag}` } };
}

const generate = (random) =>
  signed({ secret: `whsec_${random.word()}`, body: random.json(), timestamp: NOW_S - 300 + random.below(601) });
const otherTag = (random) => `v1=${random.bytes(32).toString("hex")}`;
const rewrite = (change) => header(NAME, change);

differential({
  scheme,
  generate,
  library: ({ body, headers, secret }) => Stripe.webhooks.signature.verifyHeader(body, headers[NAME], secret),
  refusal: Stripe.errors.StripeSignatureVerificationError,
  valid: {
    "the body as bytes": ({ body }) => ({ body: Buffer.from(body) }),
    "another signature first": rewrite((value, random) => `${otherTag(random)},${value}`),
    "another signature last": rewrite((value, random) => `${value},${otherTag(random)}`),
    "unknown items": rewrite((value) => `${value},v0=00,secret=whsec_****abcd,destination=we_1,bare`),
    "a timestamp 300 s old": (request) => signed({ ...request, timestamp: NOW_S - 300 }),
  },
  damaged: {
    ...DAMAGED_BODIES,
    ...damageTo(NAME),
    "another secret": ({ secret }) => ({ secret: `${secret}0` }),
    "the secret without its prefix": ({ secret }) => ({ secret: secret.replace("whsec_", "") }),
    "no header": rewrite(() => undefined),
    "no timestamp": rewrite((value) => value.replace(/^t=\d+,/, "")),
    "only a v0 signature": rewrite((value) => value.replace("v1=", "v0=")),
    "a timestamp 301 s old": (request) => signed({ ...request, timestamp: NOW_S - 301 }),
  },
  onlyVarco: {
    "upper-case hex": rewrite((value) => value.replace(/\w{64}/, (tag) => tag.toUpperCase())),
    "spaces around items": rewrite((value) => value.replace(",", " , ")),
    "white space around the secret": ({ secret }) => ({ secret: `${secret}\r\n` }),
    "a signed empty body": (request) => signedAsIs(request, ""),
    "a signed byte order mark": (request) => signedAsIs(request, Buffer.from(`\ufeff${request.body}`)),
    "signed bytes that are not UTF-8": (request) => signedAsIs(request, Buffer.from("caffè", "latin1")),
    "a timestamp signed with a leading zero": (request) => signedAsIs(request, request.body, `0${request.timestamp}`),
  },
  onlyLibrary: {
    "a timestamp over 300 s ahead": (request, random) =>
      signed({ ...request, timestamp: NOW_S + 301 + random.below(3) ** 20 }),
    "text after the timestamp": rewrite((value) => value.replace(",", "x,")),
    "a zero put before the timestamp": rewrite((value) => value.replace("t=", "t=0")),
    "two timestamps": rewrite((value) => `t=1,${value}`),
    "a byte order mark put before the body": ({ body }) => ({ body: Buffer.from(`\ufeff${body}`) }),
    "invalid bytes in place of U+FFFD": (request) => ({ ...signedAsIs(request, "\ufffd"), body: Buffer.of(0xff) }),
    "a signature past the 32nd item": rewrite((value) => value.replace(",", ",v0=0".repeat(31).concat(","))),
  },
});

signsAlike({
  scheme,
  generate,
  sign: ({ secret, body, timestamp }) => createSigner({ scheme, secrets: [secret] }).sign({ body, now: at(timestamp) }),
});
