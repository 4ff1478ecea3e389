import { core, misconfigured } from "./core.ts";
import type { Secrets } from "./generated/varco_wasm.js";
import { about, instant, list, onlyKnown, optional, string } from "./options.ts";
import { type SchemeName, schemeNamed } from "./schemes.ts";

/** A secret as its sender shows it. `undefined` is in the type so that `process.env.X` fits; it throws. */
export type SecretInput =
  | string
  | undefined
  | {
      value: string | undefined;
      /** When it stops counting. */
      expires?: Date | string;
      /** How its text becomes key bytes, where the scheme's own way is not wanted. */
      encoding?: "text" | "base64url";
    };

/** A new random secret in the scheme's form. */
export function generateSecret(scheme: SchemeName = "standard-webhooks"): string {
  return core().generateSecret(schemeNamed(scheme).name, crypto.getRandomValues(new Uint8Array(32)));
}

/** The base64 public key of an Ed25519 secret, or `undefined` for a shared one. */
export function publicKey(scheme: SchemeName, secret: string): string | undefined {
  return core().publicKey(schemeNamed(scheme).name, string("secret", secret));
}

/**
 * Copies the secrets now, and gives a function that hands them to the core.
 * @internal
 */
export function readSecrets(scheme: SchemeName, secrets: unknown): () => Secrets {
  const entries = list("secrets", secrets).map((secret, index) => {
    const path = `secrets[${index}]`;
    const entry = (typeof secret === "object" && secret ? secret : { value: secret }) as Record<string, unknown>;
    if (ArrayBuffer.isView(entry)) throw misconfigured(`${path}: must be a string`);
    onlyKnown(entry, ["value", "expires", "encoding"], path);
    if (entry.value == null) throw misconfigured(`${path}: the secret is missing; is its environment variable set?`);
    return {
      path,
      value: string(path, entry.value),
      encoding: optional(`${path}.encoding`, entry.encoding, string),
      expiresMs: optional(`${path}.expires`, entry.expires, instant),
    };
  });
  return () => {
    const gathered = new (core().Secrets)(scheme);
    try {
      for (const entry of entries) about(entry.path, () => gathered.add(entry.value, entry.encoding, entry.expiresMs));
    } catch (error) {
      gathered.free();
      throw error;
    }
    return gathered;
  };
}
