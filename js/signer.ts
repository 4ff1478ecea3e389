import { core, misconfigured, Resident } from "./core.ts";
import { count, nowMs, onlyKnown, optional, string } from "./options.ts";
import { asRawBody, type BodyInput } from "./request.ts";
import { type SchemeName, schemeNamed } from "./schemes.ts";
import { readSecrets, type SecretInput } from "./secrets.ts";
import { staged } from "./stage.ts";

export interface SignerOptions {
  scheme: SchemeName;
  /** A scheme that lists signatures uses every live secret; any other uses the first. */
  secrets: readonly SecretInput[];
}

export interface SignInput {
  body: BodyInput;
  /** Keep it the same on every attempt. The default is the body's `id`, else a new ULID. */
  id?: string;
  /** The event's type, for a scheme that sends it in a header. */
  type?: string;
  /** The URL to be called, for a scheme that signs it. */
  url?: string | URL;
  /** Counts from 1. */
  attempt?: number;
  now?: Date;
}

export interface Signer {
  /** The lower-case headers for one attempt, without a content type. Sign again for each retry. */
  sign(message: SignInput): Record<string, string>;
}

/** Signs as the sender would: for tests, or to send to RolChat. */
export function createSigner(options: SignerOptions): Signer {
  onlyKnown(options, ["scheme", "secrets"]);
  const scheme = schemeNamed(options.scheme);
  const secrets = readSecrets(scheme.name, options.secrets);
  const resident = new Resident(() => new (core().Signer)(secrets()));
  const noHeaders = scheme.headers.map(() => "");
  return {
    sign(message) {
      const body = asRawBody(message?.body);
      if (body === undefined) throw misconfigured("body: must be the bytes or string that you will send");
      onlyKnown(message, ["body", "id", "type", "url", "attempt", "now"]);
      const id = optional("id", message.id, string);
      const type = optional("type", message.type, string);
      const attempt = count("attempt", message.attempt ?? 1);
      const now = nowMs(message.now);
      const random = crypto.getRandomValues(new Uint8Array(10));
      const pairs = staged(body, String(message.url ?? ""), noHeaders, (bytes, whole) =>
        resident.get().sign(bytes, whole, now, random, id, type, attempt),
      );
      return Object.fromEntries(JSON.parse(pairs));
    },
  };
}
