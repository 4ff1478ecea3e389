import { core, fault, misconfigured } from "./core.ts";
import { type Delivery, Verified } from "./delivery.ts";
import { type Answer, VarcoError } from "./error.ts";
import type { EventOf } from "./events.ts";
import { type Incoming, readBody, webChunks } from "./incoming.ts";
import { Ledger, type Step } from "./ledger.ts";
import { about, callable, count, nowMs, onlyKnown, optional, text } from "./options.ts";
import { pickHeaders } from "./request.ts";
import { createRoute, VERIFIER_OPTIONS } from "./route.ts";
import { type SchemeName, schemeNamed } from "./schemes.ts";
import { staged } from "./stage.ts";
import type { Store } from "./store.ts";
import type { VerifierOptions } from "./verifier.ts";

export interface ReceiverOptions<Name extends SchemeName = SchemeName> extends VerifierOptions<Name> {
  store: Store;
  /** Handles a new event. If it throws, the answer is 503 and the sender's retry runs it again. */
  onEvent: (delivery: Delivery<EventOf<Name>>) => unknown;
  /** Hears of every refusal. The default logs the faults that are the receiver's own. */
  onError?: (error: VarcoError) => unknown;
  /** Keeps this receiver's keys apart from others' in a shared store. The default is the scheme's name. */
  name?: string;
  /** How long an identity is remembered. The default is 35. */
  dedupDays?: number;
  /** The default is 5 MiB. */
  maxBodyBytes?: number;
  /** Addresses or CIDR ranges that may send. */
  allowIps?: readonly string[];
  /** The header in which your own proxy puts the sender's address. Of a list, the last item counts. */
  ipHeader?: string;
  /** The only user agent allowed; `true` stands for the one that the sender states. */
  requireUserAgent?: boolean | string;
  /** The token of the subscription handshake, for a scheme that has one. */
  verifyToken?: string;
  /** The clock, for tests. */
  now?: () => Date;
}

export interface Receiver {
  /** Answers a Web request. It needs no `this`, and never rejects. */
  fetch(request: Request): Promise<Response>;
  /** The same, for an adapter to a server that has no Web requests. */
  handle(request: Incoming): Promise<Answer>;
}

/** Applies every rule, and runs `onEvent` for each new event. */
export function createReceiver<Name extends SchemeName>(options: ReceiverOptions<Name>): Receiver {
  onlyKnown(options, RECEIVER_OPTIONS);
  const scheme = schemeNamed(options.scheme);
  const route = createRoute(scheme, options);
  const ledger = new Ledger(options.store, text("name", options.name ?? scheme.name));
  const onEvent = callable("onEvent", options.onEvent);
  const onError = callable("onError", options.onError ?? logOwnFault);
  const now = options.now === undefined ? undefined : callable("now", options.now);
  const dedupDays = optional("dedupDays", options.dedupDays, count);
  const dedupSeconds = about("dedupDays", () => core().dedupSeconds(dedupDays));
  const ipHeader = optional("ipHeader", options.ipHeader, headerName);
  const hasAllowlist = options.allowIps !== undefined;
  const gateHeaders = ["user-agent", "content-length", ...(ipHeader ? [ipHeader] : [])];
  const verifyToken = optional("verifyToken", options.verifyToken, text);
  if (verifyToken && !scheme.hasHandshake)
    throw misconfigured(`verifyToken: ${scheme.name} has no handshake; remove it`);

  async function receive(request: Incoming): Promise<Answer> {
    const [agent, declaredBytes, forwarded] = pickHeaders(request.headers, gateHeaders);
    const ip = ipHeader ? forwarded?.split(",").at(-1) : request.ip;
    // No sender could ever pass, so a 403 would blame them for a fault of ours.
    if (hasAllowlist && !ipHeader && !ip) throw misconfigured("allowIps: this server gives no address; set ipHeader");
    const handshake = route.get().admit(request.method, request.url, ip, agent, verifyToken, nowMs(now?.()));
    if (handshake) return JSON.parse(handshake);

    route.get().checkSize(Number(declaredBytes));
    const body = await readBody(request.body, (bytes) => route.get().checkSize(bytes));
    const headers = pickHeaders(request.headers, scheme.headers);
    const arrivedMs = nowMs(now?.());
    const steps = staged(body, scheme.signsUrl ? request.url : "", headers, (bytes, whole) =>
      route.get().steps(bytes, whole, arrivedMs, crypto.randomUUID()),
    );
    return deliver(new Verified(route, headers, body), JSON.parse(steps));
  }

  async function deliver(delivery: Delivery<EventOf<Name>>, steps: Step[]): Promise<Answer> {
    const lease = steps.at(-1) as Step;
    const sinceMs = performance.now();
    for (const step of steps) {
      const held = await ledger.take(step, sinceMs).catch((error) => {
        // The write may yet land, and would then turn the sender's retry away.
        if (step === lease) void ledger.release(lease);
        throw error;
      });
      const duplicate = route.get().judge(step.kind, step.value, held, delivery.id);
      if (duplicate) return JSON.parse(duplicate);
    }
    try {
      await ledger.holding(lease, () => onEvent(delivery));
    } catch (cause) {
      await ledger.release(lease);
      throw fault("handler_failed", cause);
    }
    await ledger.complete(lease, dedupSeconds);
    return JSON.parse(route.get().accepted(delivery.id));
  }

  function handle(request: Incoming): Promise<Answer> {
    return receive(request).catch((thrown) => {
      const error = thrown instanceof VarcoError ? thrown : fault("handler_failed", thrown);
      // A broken reporter must not change the answer.
      new Promise((resolve) => resolve(onError(error))).catch(console.error);
      return error.answer;
    });
  }

  return {
    handle,
    async fetch(request) {
      const { method, url, headers } = request;
      const answer = await handle({ method, url, headers, body: webChunks(request) });
      return new Response(answer.body, answer);
    },
  };
}

function logOwnFault(error: VarcoError): void {
  if (!["misconfigured", "body_consumed", "handler_failed", "store_unavailable"].includes(error.code)) return;
  console.error(`varco: ${error.code}: ${error.message}`, ...("cause" in error ? [error.cause] : []));
}

function headerName(path: string, value: unknown): string {
  const name = text(path, value).toLowerCase();
  if (!/^[\w-]+$/.test(name)) throw misconfigured(`${path}: must be a header's name, such as "cf-connecting-ip"`);
  return name;
}

const RECEIVER_OPTIONS = [
  ...VERIFIER_OPTIONS,
  ...["store", "onEvent", "onError", "name", "dedupDays", "maxBodyBytes"],
  ...["allowIps", "ipHeader", "requireUserAgent", "verifyToken", "now"],
];
