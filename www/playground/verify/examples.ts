// Requests to try. Each is signed when it is chosen, and then damaged in one way.

import { createSigner, generateSecret, type SchemeName, schemeNamed } from "../../../js/index.ts";
import { headerLines } from "../parts.ts";

/** What the Verify view is filled in with. */
export interface Capture {
  request: string;
  secret: string;
  scheme?: SchemeName;
}

export interface Example {
  label: string;
  sender: SchemeName;
  /** How the sender signed. */
  sent?: { body?: (sample: string) => string; atMs?: (nowMs: number) => number; encoding?: "base64url" };
  /** What happened afterwards. */
  body?: (sent: string) => string;
  headers?: (sent: Record<string, string>) => Record<string, string>;
  secret?: (real: string) => string;
  judgedAs?: SchemeName;
}

const indented = (json: string) => JSON.stringify(JSON.parse(json), null, 2);

export const EXAMPLES: Example[] = [
  { label: "Genuine", sender: "gestionesala" },
  { label: "Reformatted JSON", sender: "rolchat", body: indented },
  { label: "Extra newline", sender: "stripe", body: (sent) => `${sent}\n` },
  {
    label: "Line ends",
    sender: "standard-webhooks",
    sent: { body: (sample) => indented(sample).replaceAll("\n", "\r\n") },
    body: (sent) => sent.replaceAll("\r", ""),
  },
  {
    label: "Lost BOM",
    sender: "rolchat",
    sent: { body: (sample) => `\ufeff${sample}` },
    body: (sent) => sent.slice(1),
  },
  { label: "Garbled accent", sender: "gestionesala", body: (sent) => sent.replace("è", "Ã¨") },
  { label: "Quoted secret", sender: "gestionesala", secret: (real) => `"${real}"` },
  { label: "Encoded secret", sender: "rolchat", sent: { encoding: "base64url" } },
  { label: "Wrong secret", sender: "gestionesala", secret: () => generateSecret("gestionesala") },
  {
    label: "Body-only signature",
    sender: "rolchat-automation",
    headers: (sent) => ({ ...sent, "x-rolchat-signature-v2": String(sent["x-rolchat-signature"]) }),
  },
  { label: "Wrong scheme", sender: "rolchat-automation", judgedAs: "rolchat" },
  { label: "Proxied URL", sender: "twilio", headers: (sent) => ({ ...sent, "x-forwarded-proto": "http" }) },
  { label: "Milliseconds", sender: "rolchat", sent: { atMs: (nowMs) => nowMs * 1000 } },
  { label: "Slow clock", sender: "gestionesala", sent: { atMs: (nowMs) => nowMs - 440_000 } },
];

export function capture(example: Example, now: Date): Capture {
  const { sender, sent = {} } = example;
  const scheme = schemeNamed(sender);
  const secret = generateSecret(sender);
  const sample = scheme.sample({ id: "evt_4821", now });
  const body = sent.body?.(sample) ?? sample;
  const signer = createSigner({ scheme: sender, secrets: [{ value: secret, encoding: sent.encoding }] });
  const signedAt = new Date(sent.atMs?.(now.getTime()) ?? now);
  const signed = signer.sign({ body, url: "https://example.com/webhooks", now: signedAt });
  const headers = { host: "example.com", "content-type": scheme.contentType, ...(example.headers?.(signed) ?? signed) };
  return {
    request: `POST /webhooks HTTP/1.1\n${headerLines(headers)}\n${example.body?.(body) ?? body}`,
    secret: example.secret?.(secret) ?? secret,
    scheme: example.judgedAs,
  };
}
