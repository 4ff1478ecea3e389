// Telnyx's library only verifies, so node:crypto signs.

import { sign } from "node:crypto";
import { TelnyxWebhook, TelnyxWebhookVerificationError } from "telnyx/lib/webhooks";
import { createSigner } from "varco";
import {
  at,
  corrupt,
  DAMAGED_BODIES,
  damageTo,
  differential,
  ed25519,
  header,
  NOW_S,
  signsAlike,
} from "./differential.js";

const scheme = "telnyx";
const SIGNATURE = "telnyx-signature-ed25519";
const TIMESTAMP = "telnyx-timestamp";
/** The 86th character of a signature holds its last two bits, and four that are unused. */
const LAST = 85;

function signed(request) {
  const { key, body, timestamp } = request;
  const signature = sign(null, Buffer.concat([Buffer.from(`${timestamp}|`), Buffer.from(body)]), key.privateKey);
  return { ...request, headers: { [TIMESTAMP]: String(timestamp), [SIGNATURE]: signature.toString("base64") } };
}

function generate(random) {
  const key = ed25519(random);
  return signed({ key, secret: key.publicKey, body: random.json(), timestamp: NOW_S - 300 + random.below(601) });
}

const signedByVarco = ({ key, body, timestamp }) =>
  createSigner({ scheme, secrets: [key.whsk] }).sign({ body, now: at(timestamp) });

differential({
  scheme,
  generate,
  library: ({ secret, body, headers }) => new TelnyxWebhook(secret).verify(body.toString(), headers),
  refusal: TelnyxWebhookVerificationError,
  valid: {
    "signed by Varco": (request) => ({ headers: signedByVarco(request) }),
    "an empty body": (request) => signed({ ...request, body: "" }),
    "the window's edge": (request, random) => signed({ ...request, timestamp: NOW_S + random.pick([-300, 300]) }),
    "a timestamp signed with a leading zero": (request) => signed({ ...request, timestamp: `0${NOW_S}` }),
  },
  damaged: {
    ...DAMAGED_BODIES,
    ...damageTo(TIMESTAMP),
    "a changed signature": header(SIGNATURE, (value, random) => corrupt(value, random, LAST)),
    "a shortened signature": header(SIGNATURE, (value, random) => value.slice(0, random.below(LAST))),
    "another key": (_, random) => ({ secret: ed25519(random).publicKey }),
    "no signature": header(SIGNATURE, () => undefined),
    "no timestamp": header(TIMESTAMP, () => undefined),
    "a signed timestamp that is not digits": (request) => signed({ ...request, timestamp: `${NOW_S}.0` }),
    "just past the window": (request, random) => signed({ ...request, timestamp: NOW_S + random.pick([-301, 301]) }),
  },
  onlyVarco: {
    "base64 without padding": header(SIGNATURE, (value) => value.replaceAll("=", "")),
    "white space around the key": ({ secret }) => ({ secret: `${secret}\r\n` }),
    "signed bytes that are not UTF-8": (request) => signed({ ...request, body: Buffer.from("caffè", "latin1") }),
  },
  onlyLibrary: {
    "base64 whose unused bits are set": header(
      SIGNATURE,
      (value) => `${value.slice(0, LAST)}${String.fromCharCode(value.charCodeAt(LAST) + 1)}==`,
    ),
    "invalid bytes in place of U+FFFD": (request) => ({
      ...signed({ ...request, body: "\ufffd" }),
      body: Buffer.of(0xff),
    }),
  },
});

signsAlike({ scheme, generate, sign: signedByVarco });
