/**
 * Where a receiver remembers nonces and identities. Each method must be atomic across every
 * process that shares the store, and must treat an expired key as absent. To fail, throw or reject.
 * `varco/conformance` tests all of that.
 */
export interface Store {
  /** Stores `value` unless the key is taken. Gives the value that was there, or `undefined` if it stored. */
  setIfAbsent(key: string, value: string, ttlSeconds: number): Awaitable<string | undefined>;
  /** Replaces the value and its lifetime if the key holds `expected`, and tells whether it did. */
  compareAndSet(key: string, expected: string, value: string, ttlSeconds: number): Awaitable<boolean>;
  /** Deletes the key if it holds `expected`, and tells whether it did. */
  compareAndDelete(key: string, expected: string): Awaitable<boolean>;
}

export type Awaitable<T> = T | PromiseLike<T>;
