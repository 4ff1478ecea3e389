import * as workers from "cloudflare:workers";

/**
 * Has the isolate replaced if `error` shows that the wasm was stopped in mid-call, as a CPU limit
 * does. Cloudflare would go on sending it requests, and every one would fail.
 */
export function abortIfPoisoned(error: unknown): never {
  if (
    error instanceof WebAssembly.RuntimeError ||
    /recursive use of an object|while it was borrowed/.test(`${error}`)
  ) {
    (workers as { abortIsolate?(reason: string): void }).abortIsolate?.("the wasm was stopped in mid-call");
  }
  throw error;
}
