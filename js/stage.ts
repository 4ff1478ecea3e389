// Writes a request into the wasm's memory, in the layout that crates/wasm/src/stage.rs reads.

import { core, memory } from "./core.ts";
import { encoder, kept } from "./host.ts";

/** Stages a request for the one call that `use` makes. */
export function staged<T>(
  body: Uint8Array | string,
  url: string,
  headers: readonly string[],
  use: (bodyBytes: number, whole: boolean) => T,
): T {
  const whole = body.length <= MAX_STAGED_LENGTH;
  const start = whole ? body : typeof body === "string" ? body.slice(0, START_LENGTH) : body.subarray(0, START_LENGTH);
  let length = start.length + url.length + 4;
  for (const value of headers) length += value.length + 4;
  // Growing the memory empties the view.
  if (stage.length < length * MAX_BYTES_PER_UNIT) reserve(length * MAX_BYTES_PER_UNIT);

  let bodyBytes = start.length;
  if (typeof start === "string") bodyBytes = encoder.encodeInto(start, stage).written;
  else if (bodyBytes > 0) stage.set(start);
  let at = writeField(url, bodyBytes);
  for (const value of headers) at = writeField(value, at);

  if (whole) return use(bodyBytes, true);
  kept.body = body;
  try {
    return use(bodyBytes, false);
  } finally {
    kept.body = "";
  }
}

function reserve(bytes: number): void {
  const capacity = Math.max(bytes, 16 * 1024);
  const address = core().reserveStage(capacity);
  stage = new Uint8Array(memory().buffer, address, capacity);
}

function writeField(text: string, at: number): number {
  const bytes = stage;
  const from = at + 4;
  let length = 0;
  // For short ASCII, a loop beats a call to the encoder.
  for (; length < text.length; length++) {
    const unit = text.charCodeAt(length);
    if (unit > 0x7f) break;
    bytes[from + length] = unit;
  }
  if (length < text.length) length = encoder.encodeInto(text, bytes.subarray(from)).written;
  bytes[at] = length;
  bytes[at + 1] = length >> 8;
  bytes[at + 2] = length >> 16;
  bytes[at + 3] = length >> 24;
  return from + length;
}

let stage: Uint8Array = new Uint8Array();

/** Past this, copying a body costs more than hashing it where it lies. */
const MAX_STAGED_LENGTH = 64 * 1024;
/** Enough of a large body to find its id in, as a rule. */
const START_LENGTH = 2048;
const MAX_BYTES_PER_UNIT = 3;
