import type { Env } from "./isolate.ts";

export type Ending = { status: number; retryAfter: string | null } | { timedOut: boolean };

/** Makes an Inbox's outgoing requests, and reports how each ends. */
export class Courier {
  readonly #env: Env;
  readonly #ended: (ticket: number, ending: Ending) => void;

  constructor(env: Env, ended: (ticket: number, ending: Ending) => void) {
    this.#env = env;
    this.#ended = ended;
  }

  /** Rust calls this. `body` is a view of its memory, good only until this returns. */
  send(ticket: number, url: string, service: string | undefined, headers: string, body: Uint8Array, timeoutMs: number) {
    const target = service === undefined ? globalThis : (this.#env[service] as Fetcher);
    post(target, url, headers, body, timeoutMs).then((ending) => this.#ended(ticket, ending));
  }
}

async function post(
  target: Pick<Fetcher, "fetch">,
  url: string,
  headers: string,
  body: Uint8Array,
  timeoutMs: number,
): Promise<Ending> {
  const controller = new AbortController();
  const { signal } = controller;
  let timer = setTimeout(() => controller.abort(), timeoutMs);
  try {
    const init = { method: "POST", headers: JSON.parse(headers), body: body.slice(), redirect: "manual", signal };
    const response = await target.fetch(url, init);
    if (response.body && response.headers.get("content-length") !== "0") {
      clearTimeout(timer);
      timer = setTimeout(() => controller.abort(), DRAIN_MS);
      await drain(response.body).catch(() => {});
    }
    return { status: response.status, retryAfter: response.ok ? null : response.headers.get("retry-after") };
  } catch {
    return { timedOut: signal.aborted };
  } finally {
    clearTimeout(timer);
  }
}

/** Reading a short answer to its end keeps the connection for the next request. */
async function drain(body: ReadableStream): Promise<void> {
  const reader = body.getReader({ mode: "byob" });
  const { value } = await reader.readAtLeast(DRAIN_BYTES, new Uint8Array(DRAIN_BYTES));
  if (value?.length === DRAIN_BYTES) await reader.cancel();
}

const DRAIN_BYTES = 2048;
const DRAIN_MS = 250;
