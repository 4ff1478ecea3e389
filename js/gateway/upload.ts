// Reads request bodies piece by piece, within the memory that Rust grants.

import type { UploadsCore } from "../generated/varco_gateway.js";
import { join } from "./bytes.ts";

/** A body that was too long, broke off, or had to make room. */
export interface Unread {
  readBytes: number;
  shed: boolean;
}

export class BodyReader {
  readonly #budget: UploadsCore;
  readonly #evictors = new Map<number, () => void>();

  constructor(budget: UploadsCore) {
    this.#budget = budget;
  }

  /** The body counts against the budget until `consume` is done with it. */
  async use<T>(request: Request, maxBytes: number, consume: (body: Uint8Array | Unread) => T | Promise<T>): Promise<T> {
    const declared = Number(request.headers.get("content-length") ?? Infinity);
    if (declared <= UNCOUNTED_BYTES || !request.body) {
      const whole = (buffer: ArrayBuffer) => consume(new Uint8Array(buffer));
      return request.arrayBuffer().then(whole, () => consume({ readBytes: 0, shed: false }));
    }
    const id = this.#budget.open();
    try {
      return await consume(await this.#read(id, request.body, maxBytes, declared));
    } finally {
      this.#evictors.delete(id);
      this.#budget.close(id);
    }
  }

  async #read(id: number, body: ReadableStream, maxBytes: number, declared: number): Promise<Uint8Array | Unread> {
    const reader = body.getReader({ mode: "byob" });
    const pieces: Uint8Array[] = [];
    let interrupt = () => {};
    // Another request runs this. It may free memory and settle a promise, but not touch the stream.
    this.#evictors.set(id, () => {
      pieces.length = 0;
      interrupt();
    });

    let readBytes = 0;
    // One byte more than is expected shows whether the body ends there.
    const limit = (declared < maxBytes ? declared : maxBytes) + 1;
    for (let ended = false; !ended; ) {
      const left = (readBytes < limit ? limit : maxBytes + 1) - readBytes;
      const size = Math.min(left, readBytes === 0 ? FIRST_PIECE_BYTES : PIECE_BYTES);
      if (size === 0) return { readBytes, shed: false };
      if (!(await this.#roomFor(id, readBytes + size, size === left))) return { readBytes, shed: true };
      const piece = await new Promise<Uint8Array | "evicted" | "broken">((resolve) => {
        interrupt = () => resolve("evicted");
        reader.readAtLeast(size, new Uint8Array(size)).then(
          ({ value }) => resolve(value ?? new Uint8Array()),
          () => resolve("broken"),
        );
      });
      if (piece === "broken" || piece === "evicted" || !this.#evictors.has(id)) {
        return { readBytes, shed: piece !== "broken" };
      }
      pieces.push(piece);
      readBytes += piece.length;
      ended = piece.length < size;
    }
    this.#budget.complete(id);
    return join(pieces.splice(0));
  }

  async #roomFor(id: number, bytes: number, last: boolean): Promise<boolean> {
    for (;;) {
      const grant = this.#budget.ask(id, bytes, last);
      if (grant === "wait") await scheduler.wait(POLL_MS);
      else if (typeof grant === "string") return grant === "go";
      else {
        this.#evictors.get(grant)?.();
        this.#evictors.delete(grant);
      }
    }
  }
}

/** No more than the request's own headers may take. */
const UNCOUNTED_BYTES = 32 << 10;
const FIRST_PIECE_BYTES = 96 << 10;
const PIECE_BYTES = 256 << 10;
const POLL_MS = 10;
