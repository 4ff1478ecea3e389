import type { Store } from "../store.ts";

export interface StoreCheck {
  name: string;
  /** Rejects with what the store did wrong. */
  run(): Promise<void>;
}

export interface ConformanceOptions {
  /** A second connection to the same data, so that atomicity is checked between the two. */
  peer?: Store;
  /** Lets time pass. The default really waits, for about five seconds in all. */
  wait?: (ms: number) => unknown;
}

/** The checks that a store must pass, for any test runner. They use random keys that expire within a minute. */
export function storeChecks(store: Store, options: ConformanceOptions = {}): StoreCheck[] {
  const { peer = store, wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms)) } = options;
  const race = <T>(call: (through: Store, value: string) => T) =>
    Promise.all(Array.from({ length: 50 }, (_, at) => call(at % 2 ? peer : store, `racer ${at}`)));
  const holds = async (key: string, value: string | undefined, what: string) =>
    expect((await peer.setIfAbsent(key, "probe", 60)) ?? undefined, value, what);

  const checks: Record<string, (key: string) => Promise<void>> = {
    async "setIfAbsent stores once, and then gives the first value"(key) {
      expect((await store.setIfAbsent(key, "first", 60)) ?? undefined, undefined, "the first call");
      expect(await store.setIfAbsent(key, "second", 60), "first", "the second call");
      await holds(key, "first", "the third call");
    },
    async "keys and values are kept exactly"(key) {
      const long = "x".repeat(1024);
      const odd = [
        "a",
        "A",
        "a ",
        "à",
        "😀",
        "😁",
        "a\0b",
        "a\0c",
        "%",
        "*",
        "'; --",
        "1",
        "01",
        `${long}1`,
        `${long}2`,
      ];
      const values = odd.map((text) => text.replace("\0", "0"));
      for (const [at, text] of odd.entries()) {
        expect(
          (await store.setIfAbsent(key + text, values[at] as string, 60)) ?? undefined,
          undefined,
          `new key ${at}`,
        );
      }
      for (const [at, text] of odd.entries()) await holds(key + text, values[at], `stored key ${at}`);
    },
    async "one of many concurrent setIfAbsent calls wins"(key) {
      const held = await race((through, value) => through.setIfAbsent(key, value, 60));
      const winner = held.findIndex((value) => value == null);
      expect(held.filter((value) => value === `racer ${winner}`).length, held.length - 1, "calls that saw the winner");
    },
    async "compareAndSet replaces only the expected value"(key) {
      expect(await store.compareAndSet(key, "mine", "done", 60), false, "on an absent key");
      expect((await store.setIfAbsent(key, "mine", 60)) ?? undefined, undefined, "the key after that");
      expect(await store.compareAndSet(key, "theirs", "done", 60), false, "with another value");
      expect(await store.compareAndSet(key, "mine", "mine", 60), true, "with the same value");
      expect(await store.compareAndSet(key, "mine", "done", 60), true, "with the expected value");
      await holds(key, "done", "the key after that");
    },
    async "one of many concurrent compareAndSet calls wins"(key) {
      await store.setIfAbsent(key, "start", 60);
      const swapped = await race((through, value) => through.compareAndSet(key, "start", value, 60));
      expect(swapped.filter(Boolean).length, 1, "calls that succeeded");
      await holds(key, `racer ${swapped.indexOf(true)}`, "the key after that");
    },
    async "compareAndDelete deletes only the expected value"(key) {
      expect(await store.compareAndDelete(key, "mine"), false, "on an absent key");
      await store.setIfAbsent(key, "mine", 60);
      expect(await store.compareAndDelete(key, "theirs"), false, "with another value");
      await holds(key, "mine", "the key after that");
      expect(await store.compareAndDelete(key, "mine"), true, "with the expected value");
      await holds(key, undefined, "the key after that");
    },
    async "an expired key is absent to every method"(key) {
      for (const suffix of "abc") await store.setIfAbsent(key + suffix, "old", 2);
      await wait(300);
      await holds(`${key}a`, "old", "the key before its time");
      await wait(2100);
      await holds(`${key}a`, undefined, "setIfAbsent");
      expect(await store.compareAndSet(`${key}b`, "old", "new", 60), false, "compareAndSet");
      expect(await store.compareAndDelete(`${key}c`, "old"), false, "compareAndDelete");
    },
    async "compareAndSet starts a new lifetime"(key) {
      await store.setIfAbsent(`${key}a`, "lease", 2);
      await store.compareAndSet(`${key}a`, "lease", "lease", 60);
      await store.setIfAbsent(`${key}b`, "lease", 60);
      await store.compareAndSet(`${key}b`, "lease", "lease", 2);
      await wait(2400);
      await holds(`${key}a`, "lease", "a lengthened key");
      await holds(`${key}b`, undefined, "a shortened key");
    },
  };
  return Object.entries(checks).map(([name, check]) => ({
    name,
    run: () => check(`varco-conformance:${crypto.randomUUID()}:`),
  }));
}

function expect(actual: unknown, expected: unknown, what: string): void {
  if (actual !== expected)
    throw new Error(`${what}: expected ${JSON.stringify(expected)}, got ${JSON.stringify(actual)}`);
}
