import { DurableObject } from "cloudflare:workers";
import { InboxCore, UploadsCore } from "../generated/varco_gateway.js";
import { Courier } from "./courier.ts";
import { type Answer, type Env, isolateFor } from "./isolate.ts";
import { BodyReader } from "./upload.ts";

let calls: BodyReader | undefined;

/** One route's store and outbox. */
export class Inbox extends DurableObject<Env> {
  #core: InboxCore | undefined;
  #invocations = 0;
  #wake = () => {};

  override async fetch(request: Request): Promise<Response> {
    const core = this.#core ?? this.#start(await this.ctx.storage.getAlarm());
    // The invocation before this one makes no more requests.
    this.#invocations++;
    core.invoked();
    calls ??= new BodyReader(new UploadsCore(true));
    return calls.use(request, MAX_CALL_BYTES, (bytes) => {
      const reply = core.call(bytes instanceof Uint8Array ? bytes : new Uint8Array());
      this.ctx.waitUntil(this.#drive(core));
      const end = reply.indexOf("\n");
      const head: Answer = JSON.parse(reply.slice(0, end));
      // The output gate holds this back until all that was written is durable.
      return new Response(reply.slice(end + 1), head);
    });
  }

  /** Returns at once, since no other alarm can fire while this one runs. */
  override async alarm(): Promise<void> {
    const core = this.#start(null);
    core.alarm();
    this.ctx.waitUntil(this.#drive(core));
  }

  #start(alarmMs: number | null): InboxCore {
    const courier = new Courier(this.env, (ticket, ending) => {
      if ("status" in ending) this.#core?.answered(ticket, ending.status, ending.retryAfter);
      else this.#core?.failed(ticket, ending.timedOut);
      this.#wake();
    });
    const [seed = 0n] = crypto.getRandomValues(new BigUint64Array(1));
    this.#core ??= new InboxCore(isolateFor(this.env).settings, this.ctx, courier, seed, alarmMs);
    return this.#core;
  }

  /** The latest invocation takes over, so that every request counts against its allowance. */
  async #drive(core: InboxCore): Promise<void> {
    const invocation = ++this.#invocations;
    this.#wake();
    while (invocation === this.#invocations) {
      const nextMs = core.step();
      if (nextMs === undefined) return;
      let timer: number | null = null;
      await new Promise<void>((wake) => {
        this.#wake = wake;
        timer = setTimeout(() => wake(), nextMs - Date.now());
      });
      clearTimeout(timer);
    }
  }
}

/** Above the largest body that a route can allow. */
const MAX_CALL_BYTES = 16 << 20;
