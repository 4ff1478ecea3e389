import assert from "node:assert/strict";
import { createHmac, createPublicKey, sign, verify } from "node:crypto";
import { describe, test } from "node:test";
import { Webhook, WebhookAsymmetric, WebhookAsymmetricSigner, WebhookVerificationError } from "standardwebhooks";
import { createSigner, createVerifier } from "varco";
import {
  at,
  DAMAGED_BODIES,
  damageTo,
  differential,
  ed25519,
  header,
  NOW_S,
  seeded,
  signsAlike,
} from "./differential.js";

const scheme = "standard-webhooks";
const [ID, TIMESTAMP, SIGNATURE] = ["webhook-id", "webhook-timestamp", "webhook-signature"];
const rewrite = (change) => header(SIGNATURE, change);

const event = (random) => ({
  id: `msg_${random.word()}`,
  body: random.json(),
  timestamp: NOW_S - 300 + random.below(601),
});
const carrying = (request, signature) => ({
  ...request,
  headers: { [ID]: request.id, [TIMESTAMP]: String(request.timestamp), [SIGNATURE]: signature },
});
const message = (id, timestamp, body) => Buffer.concat([Buffer.from(`${id}.${timestamp}.`), Buffer.from(body)]);
const signedByVarco = (secret, { id, body, timestamp }) =>
  createSigner({ scheme, secrets: [secret] }).sign({ id, body, now: at(timestamp) });

const DAMAGED = { ...DAMAGED_BODIES, ...damageTo(ID), ...damageTo(TIMESTAMP), ...damageTo(SIGNATURE) };

describe("v1, against standardwebhooks", () => {
  const signed = (r) => carrying(r, new Webhook(r.secret).sign(r.id, at(r.timestamp), r.body));
  const newSecret = (random) => `whsec_${random.bytes(16 + random.below(80)).toString("base64")}`;
  const generate = (random) => signed({ ...event(random), secret: newSecret(random) });
  const other = (random) => `v1,${random.bytes(32).toString("base64")}`;

  differential({
    scheme,
    generate,
    library: ({ secret, body, headers }) => new Webhook(secret).verify(body, headers, { jsonParse: false }),
    refusal: WebhookVerificationError,
    valid: {
      "any bytes": (request, random) => signed({ ...request, body: random.bytes(random.below(5000)) }),
      "an empty body": (request) => signed({ ...request, body: "" }),
      "a secret with no prefix and a newline": ({ secret }) => ({ secret: `${secret.slice(6)}\n` }),
      "another signature first": rewrite((value, random) => `${other(random)} ${value}`),
      "another signature last": rewrite((value, random) => `${value} ${other(random)}`),
      "unknown items": rewrite((value) => `v2a,AAAA bare ${value}`),
      "a dot in the id": (request) => signed({ ...request, id: `${request.id}.1` }),
      "the window's edge": (request, random) => signed({ ...request, timestamp: NOW_S + random.pick([-300, 300]) }),
    },
    damaged: {
      ...DAMAGED,
      ...Object.fromEntries([ID, TIMESTAMP, SIGNATURE].map((name) => [`no ${name}`, header(name, () => undefined)])),
      "another secret": (_, random) => ({ secret: newSecret(random) }),
      "another version": rewrite((value) => value.replace("v1,", "v2,")),
      "just past the window": (request, random) => signed({ ...request, timestamp: NOW_S + random.pick([-301, 301]) }),
    },
    onlyVarco: {
      "svix- header names": ({ headers }) => ({
        headers: Object.fromEntries(Object.entries(headers).map(([name, v]) => [name.replace("webhook", "svix"), v])),
      }),
      "base64 without padding": rewrite((value) => value.replace("=", "")),
      "the signature header twice, the right one first": rewrite((value, random) => `${value}, ${other(random)}`),
      "a timestamp signed with a leading zero": (request) => {
        const mac = createHmac("sha256", Buffer.from(request.secret.slice(6), "base64"));
        const tag = mac.update(message(request.id, `0${NOW_S}`, request.body)).digest("base64");
        return carrying({ ...request, timestamp: `0${NOW_S}` }, `v1,${tag}`);
      },
    },
    onlyLibrary: {
      "text after the timestamp": header(TIMESTAMP, (value) => `${value}x`),
      "a zero put before the timestamp": header(TIMESTAMP, (value) => `0${value}`),
      "the start of a body moved into the id": (request) => {
        const whole = signed({ ...request, body: `start.${NOW_S}.end` });
        const moved = { id: `${request.id}.${request.timestamp}.start`, timestamp: NOW_S, body: "end" };
        return carrying(moved, whole.headers[SIGNATURE]);
      },
      "an id over 1024 bytes": (request) => signed({ ...request, id: "x".repeat(1025) }),
      "an id with a control character": (request) => signed({ ...request, id: "a\tb" }),
      "a signature past the 32nd item": rewrite((value) => "v0,AAAA ".repeat(32) + value),
    },
  });

  signsAlike({ scheme, generate, sign: (request) => signedByVarco(request.secret, request) });
});

describe("v1a, which that library lacks, against node:crypto", () => {
  function generate(random) {
    const [request, key] = [event(random), ed25519(random)];
    const signature = sign(null, message(request.id, request.timestamp, request.body), key.privateKey);
    return carrying({ ...request, key, secret: `whpk_${key.publicKey}` }, `v1a,${signature.toString("base64")}`);
  }

  function library({ secret, headers, body }) {
    const x = Buffer.from(secret.slice(5), "base64").toString("base64url");
    const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
    return headers[SIGNATURE].split(" ").some((item) => {
      const signature = Buffer.from(item.slice(4), "base64");
      const wellFormed = item === `v1a,${signature.toString("base64")}`;
      return wellFormed && verify(null, message(headers[ID], headers[TIMESTAMP], body), key, signature);
    });
  }

  const other = (random) => `v1a,${random.bytes(64).toString("base64")} `;
  differential({
    scheme,
    generate,
    library,
    valid: {
      "three other signatures first": rewrite((value, random) => other(random).repeat(3) + value),
      "an HMAC first": rewrite((value, random) => `v1,${random.bytes(32).toString("base64")} ${value}`),
    },
    damaged: { ...DAMAGED, "another key": (_, random) => ({ secret: `whpk_${ed25519(random).publicKey}` }) },
    onlyLibrary: { "a fifth Ed25519 signature": rewrite((value, random) => other(random).repeat(4) + value) },
  });

  signsAlike({ scheme, generate, sign: (request) => signedByVarco(request.key.whsk, request) });
});

test("standard-webhooks: only the library accepts its own v2a signatures", () => {
  const signer = new WebhookAsymmetricSigner(ed25519(seeded("v2a")).whsk);
  const request = { id: "msg_1", timestamp: Math.floor(Date.now() / 1000), body: "{}" };
  const { headers, body } = carrying(request, signer.sign("ep_1", request.id, at(request.timestamp), request.body));
  assert.deepEqual(new WebhookAsymmetric("ep_1", [signer.publicKey()]).verify(body, headers), {});
  const verifier = createVerifier({ scheme, secrets: [signer.publicKey()] });
  assert.throws(() => verifier.verify({ headers, body }), { code: "bad_signature" });
});
