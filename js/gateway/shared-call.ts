// Lets the requests that are waiting for one Inbox share a call, and so a commit.
//
// A request that finds no call under way makes its own at once. The others wait, and when the call
// ends one of them is woken to carry all that are waiting. Each does I/O only in its own context,
// and is kept alive by `waitUntil` if its sender hangs up. Should a carrier vanish all the same, the
// waiting go by themselves, and its passengers time out into a 503.

import { join } from "./bytes.ts";
import type { Isolate } from "./isolate.ts";

interface Waiter {
  parts: [frame: Uint8Array, body: Uint8Array];
  /** Gives the Inbox's letter, or nothing if the event may not be stored. */
  settle(letter: string | undefined): void;
  /** Asks it to carry the next call. */
  wake(): void;
}

interface Line {
  waiting: Set<Waiter>;
  /** Until then, a newcomer waits for the call that is under way. */
  busyUntilMs: number;
}

const lines = new Map<string, Line>();

export function admit(
  isolate: Isolate,
  route: string,
  parts: Waiter["parts"],
  context: ExecutionContext,
): Promise<string | undefined> {
  if (parts[1].length > MAX_SHARED_BODY_BYTES) return isolate.ask(route, join(parts));
  const line = lines.get(route) ?? { waiting: new Set(), busyUntilMs: 0 };
  lines.set(route, line);

  const letter = new Promise<string | undefined>((settle) => {
    const waiter: Waiter = { parts, settle, wake() {} };
    line.waiting.add(waiter);
    if (Date.now() >= line.busyUntilMs) return carry(isolate, route, line, waiter, context);

    let timer: number | null = null;
    const onTurn = () => {
      clearTimeout(timer);
      timer = setTimeout(() => settle(undefined), isolate.timeoutMs - PATIENCE_MS);
      if (line.waiting.has(waiter)) carry(isolate, route, line, waiter, context);
    };
    timer = setTimeout(onTurn, PATIENCE_MS);
    // workerd runs a promise's continuation in the request that made it, whoever settles it.
    new Promise<void>((wake) => (waiter.wake = wake)).then(onTurn);
    queueMicrotask(() => context.waitUntil(letter.then(() => clearTimeout(timer))));
  });
  return letter;
}

function carry(isolate: Isolate, route: string, line: Line, carrier: Waiter, context: ExecutionContext): void {
  const aboard = [carrier];
  line.waiting.delete(carrier);
  let bytes = 0;
  for (const waiter of line.waiting) {
    bytes += waiter.parts[1].length;
    if (aboard.length === MAX_EVENTS || bytes > MAX_CALL_BYTES) break;
    aboard.push(waiter);
    line.waiting.delete(waiter);
  }
  line.busyUntilMs = Date.now() + PATIENCE_MS;
  const call = isolate.ask(route, join(aboard.flatMap((waiter) => waiter.parts))).then((letters) => {
    const [next] = line.waiting;
    if (next) next.wake();
    else line.busyUntilMs = 0;
    for (const [index, waiter] of aboard.entries()) {
      waiter.settle(letters?.length === aboard.length ? letters[index] : undefined);
    }
  });
  context.waitUntil(call);
}

/** The longest that a request waits for another's call. */
const PATIENCE_MS = 100;
const MAX_EVENTS = 128;
const MAX_CALL_BYTES = 1 << 20;
const MAX_SHARED_BODY_BYTES = 256 << 10;
