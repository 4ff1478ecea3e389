import type { Env } from "./isolate.ts";

export type Ending = { status: number; retryAfter: string | null } | { timedOut: boolean };

/** Makes an Inbox's outgoing requests, and reports how each ends. */
export class Courier {
  readonly #env: Env;
  readonly #ended: (ticket: number, ending: Ending) => void;
  #deadline: Deadline | undefined;

  constructor(env: Env, ended: (ticket: number, ending: Ending) => void) {
    this.#env = env;
    this.#ended = ended;
  }

  /** Rust calls this. `body` is a view of its memory, good only until this returns. */
  send(ticket: number, url: string, service: string | undefined, headers: string, body: Uint8Array, timeoutMs: number) {
    const target = service === undefined ? globalThis : (this.#env[service] as Fetcher);
    const deadline = this.#deadline?.join(Date.now() + timeoutMs) ?? new Deadline(timeoutMs);
    this.#deadline = deadline;
    post(target, url, headers, body, deadline.signal).then((ending) => {
      deadline.leave();
      this.#ended(ticket, ending);
    });
  }
}

/** A timeout that requests started together share, since a signal and a timer each are dear. */
class Deadline {
  readonly signal: AbortSignal;
  readonly #atMs: number;
  readonly #timer: number;
  #users = 1;

  constructor(timeoutMs: number) {
    const controller = new AbortController();
    this.signal = controller.signal;
    this.#atMs = Date.now() + timeoutMs + SHARED_MS;
    this.#timer = setTimeout(() => controller.abort(), timeoutMs + SHARED_MS);
  }

  join(wantedMs: number): this | undefined {
    if (this.#users === 0 || wantedMs > this.#atMs || wantedMs < this.#atMs - SHARED_MS) return undefined;
    this.#users++;
    return this;
  }

  leave(): void {
    if (--this.#users === 0) clearTimeout(this.#timer);
  }
}

async function post(
  target: Pick<Fetcher, "fetch">,
  url: string,
  headerPairs: string,
  body: Uint8Array,
  signal: AbortSignal,
): Promise<Ending> {
  try {
    const headers = Object.fromEntries(JSON.parse(headerPairs));
    const response = await target.fetch(url, {
      method: "POST",
      headers,
      body: body.slice(),
      redirect: "manual",
      signal,
    });
    const { status, headers: answered } = response;
    await drain(response, Number(answered.get("content-length") ?? Infinity)).catch(() => {});
    return { status, retryAfter: status < 300 ? null : answered.get("retry-after") };
  } catch {
    return { timedOut: signal.aborted };
  }
}

/** Reading a short answer to its end keeps the connection for the next request. */
async function drain(response: Response, declaredBytes: number): Promise<void> {
  if (declaredBytes === 0) return;
  if (declaredBytes <= DRAIN_BYTES) return void (await response.arrayBuffer());
  const reader = response.body?.getReader();
  if (!reader) return;
  const stop = () => reader.cancel().catch(() => {});
  const timer = setTimeout(stop, DRAIN_MS);
  try {
    for (let left = DRAIN_BYTES; left >= 0; ) {
      const { done, value } = await reader.read();
      if (done) return;
      left -= value.length;
    }
    await stop();
  } finally {
    clearTimeout(timer);
  }
}

const SHARED_MS = 20;
const DRAIN_BYTES = 16 << 10;
const DRAIN_MS = 250;
