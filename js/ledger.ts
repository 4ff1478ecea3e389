// A receiver's dealings with its store: its own keys, a time limit, and the lease on an identity.

import { fault, misconfigured } from "./core.ts";
import { DONE, STORE_TIMEOUT_MS } from "./generated/catalogue.ts";
import type { Awaitable, Store } from "./store.ts";

/** One set-if-absent, as the core hands it out. */
export interface Step {
  kind: string;
  key: string;
  value: string;
  ttl_s: number;
}

export class Ledger {
  #store: Store;
  #prefix: string;

  constructor(store: Store, name: string) {
    if (![store?.setIfAbsent, store?.compareAndSet, store?.compareAndDelete].every((f) => typeof f === "function")) {
      throw misconfigured("store: give sqliteStore(path), redisStore(client), or memoryStore() for a single process");
    }
    this.#store = store;
    this.#prefix = `varco:${encodeURIComponent(name)}:`;
  }

  /** What the store already held for the step. `sinceMs` is when the request first turned to the store. */
  async take(step: Step, sinceMs: number): Promise<string | undefined> {
    const held = await timely(() => this.#store.setIfAbsent(this.#prefix + step.key, step.value, step.ttl_s), sinceMs);
    if (held == null || typeof held === "string") return held ?? undefined;
    throw fault("store_unavailable", new TypeError("setIfAbsent must give a string or undefined"));
  }

  /** Renews the lease for as long as `work` runs. */
  async holding(lease: Step, work: () => unknown): Promise<void> {
    const renew = async () => {
      // A lease that lapsed while the store was away is taken again, if nobody else has it.
      if (!(await this.#swap(lease, lease.value, lease.ttl_s)) && working) await this.take(lease, performance.now());
    };
    let working = true;
    // A failed renewal is made up for by the next one.
    const timer = setInterval(() => renew().catch(() => {}), (lease.ttl_s * 1000) / RENEWALS_PER_LEASE);
    try {
      await work();
    } finally {
      working = false;
      clearInterval(timer);
    }
  }

  async complete(lease: Step, ttlSeconds: number): Promise<void> {
    if (await this.#swap(lease, DONE, ttlSeconds)) return;
    // The lease lapsed. If another process has taken it since, that one will settle it.
    await this.take({ ...lease, value: DONE, ttl_s: ttlSeconds }, performance.now());
  }

  /** Never fails: a lease that cannot be released runs out. */
  async release(lease: Step): Promise<void> {
    await timely(() => this.#store.compareAndDelete(this.#prefix + lease.key, lease.value)).catch(() => {});
  }

  #swap(lease: Step, value: string, ttlSeconds: number): Promise<boolean> {
    return timely(() => this.#store.compareAndSet(this.#prefix + lease.key, lease.value, value, ttlSeconds));
  }
}

async function timely<T>(call: () => Awaitable<T>, sinceMs = performance.now()): Promise<T> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  try {
    const result = call();
    if (typeof result !== "object" || result === null) return result;
    return await new Promise<T>((resolve, reject) => {
      const late = () => reject(new Error(`the store did not answer in ${STORE_TIMEOUT_MS / 1000} s`));
      timer = setTimeout(late, Math.max(0, Math.ceil(sinceMs + STORE_TIMEOUT_MS - performance.now())));
      Promise.resolve(result).then(resolve, reject);
    });
  } catch (cause) {
    throw fault("store_unavailable", cause);
  } finally {
    clearTimeout(timer);
  }
}

const RENEWALS_PER_LEASE = 4;
