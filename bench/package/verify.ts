import { createHmac, timingSafeEqual } from "node:crypto";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";
import { createVerifier, type SchemeName } from "varco";
import { diagnose } from "varco/diagnose";
import { inTurns, microseconds, table } from "../report.ts";
import { eventBody, SECRET, signedHeaders, sizeLabel } from "./events.ts";

interface Form {
  text?: boolean;
  parse?: boolean;
  webHeaders?: boolean;
  emoji?: boolean;
}

const SIZES = [256, 1024, 4096, 16_384, 65_536, 1e6, 5e6];
const FEWER_SIZES = [256, 1024, 4096, 1e6];

/** Each verifies the same body under its own scheme's headers, and throws if that fails. */
function verifiers(size: number, form: Form): Record<string, () => unknown> {
  const bytes = eventBody(size, undefined, form.emoji ? "Niccolò 🍝" : undefined);
  const body = form.text ? bytes.toString() : bytes;
  const headersFor = (scheme: SchemeName) => {
    const plain = signedHeaders(scheme, body);
    return form.webHeaders ? new Headers(plain) : plain;
  };
  const varco = (scheme: SchemeName) => {
    const [verifier, headers] = [createVerifier({ scheme, secrets: [SECRET] }), headersFor(scheme)];
    return form.parse ? () => verifier.verify({ headers, body }).json() : () => verifier.verify({ headers, body }).id;
  };

  const [stripe, standard] = [headersFor("stripe"), headersFor("standard-webhooks")];
  const signature = () =>
    (stripe instanceof Headers ? stripe.get("stripe-signature") : stripe["stripe-signature"]) ?? "";
  const webhook = new Webhook(SECRET);
  const bareTag = () => createHmac("sha256", SECRET).update("1790000000.").update(body).digest();
  const tag = bareTag();
  return {
    "Varco: stripe": varco("stripe"),
    "Varco: standard": varco("standard-webhooks"),
    "Varco: sala": varco("gestionesala"),
    "Varco: rolchat": varco("rolchat"),
    stripe: form.parse
      ? () => Stripe.webhooks.constructEvent(body, signature(), SECRET)
      : () => Stripe.webhooks.signature?.verifyHeader(body, signature(), SECRET, 300),
    standardwebhooks: () => {
      const headers = standard instanceof Headers ? Object.fromEntries(standard) : standard;
      return webhook.verify(body, headers, { jsonParse: form.parse ?? false });
    },
    "bare HMAC": () => timingSafeEqual(bareTag(), tag) && form.parse && JSON.parse(body.toString()),
  };
}

const row = table({
  title: "Verifying, in µs. The ratios are for Varco's stripe scheme; the bare HMAC reads no header and no id.",
  rivals: Object.keys(verifiers(256, {})),
  ratios: { "to rivals": ["stripe", "standardwebhooks"], "to bare": ["bare HMAC"] },
});

for (const [label, form, sizes] of [
  ["bytes", {}, SIZES],
  ["string", { text: true }, SIZES],
  ["bytes with emoji", { emoji: true }, FEWER_SIZES],
  ["bytes, Headers", { webHeaders: true }, FEWER_SIZES],
  ["bytes, JSON parsed", { parse: true }, FEWER_SIZES],
  ["string, JSON parsed", { text: true, parse: true }, FEWER_SIZES],
] as const) {
  for (const size of sizes) {
    const rivals = Object.entries(verifiers(size, form)).map(([name, call]) => [name, microseconds(call)]);
    row(`${sizeLabel(size)}, ${label}`, await inTurns(Object.fromEntries(rivals), 25));
  }
}

const failureRow = table({ title: "Failing, in µs", rivals: ["verify", "diagnose"] });
for (const size of [1024, 65_536, 1e6]) {
  const body = eventBody(size);
  const request = { headers: signedHeaders("gestionesala", body), body };
  const options = { scheme: "gestionesala", secrets: ["the wrong secret"] } as const;
  const verifier = createVerifier(options);
  const verify = microseconds(() => {
    try {
      verifier.verify(request);
    } catch {}
  });
  const rivals = { verify, diagnose: microseconds(() => diagnose({ ...options, ...request })) };
  failureRow(`${sizeLabel(size)}, wrong secret`, await inTurns(rivals, 5));
}
