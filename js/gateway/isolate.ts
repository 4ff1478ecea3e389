// What an isolate keeps between requests: the wasm, the configuration, and the way to each Inbox.

import { EdgeCore, initSync, Settings } from "../generated/varco_gateway.js";
import module from "./varco_gateway.wasm";

initSync({ module });

export interface Env {
  INBOX: DurableObjectNamespace;
  [binding: string]: unknown;
}

export interface Answer {
  status: number;
  headers: [string, string][];
  body: string;
}

export interface Reply {
  answer: Answer;
  log: string | null;
  report: [route: string, inMs: number] | null;
}

export interface InboxCall {
  route: string;
  frame: number[];
}

export interface Intake {
  route: string;
  maxBytes: number;
}

export type Plan =
  | { reply: Reply }
  | { receive: Intake }
  | { forward: InboxCall }
  | { survey: { survey: string; calls: InboxCall[] } }
  | { console: { path: string } };

export class Isolate {
  env: Env;
  readonly settings: Settings;
  readonly edge: EdgeCore;
  readonly timeoutMs: number;
  readonly #jurisdiction: DurableObjectJurisdiction | undefined;

  constructor(env: Env, varco: string | undefined, bindings: string) {
    this.env = env;
    this.settings = new Settings(varco, bindings);
    this.edge = new EdgeCore(this.settings, crypto.getRandomValues(new Uint8Array(12)));
    this.timeoutMs = this.settings.storeTimeoutMs;
    // Local workerd has no jurisdictions. The var belongs in .dev.vars, which is never deployed.
    this.#jurisdiction = env.VARCO_LOCAL === "true" ? undefined : (this.settings.jurisdiction as "eu" | undefined);
  }

  /** Calls a route's Inbox. Gives nothing if that fails or takes too long. */
  call<T>(route: string, body: Uint8Array, read: (response: Response) => T | Promise<T>): Promise<T | undefined> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => resolve(undefined), this.timeoutMs);
      this.#fetch(route, body)
        .then(read)
        .then(resolve, (error) => {
          console.log(JSON.stringify({ outcome: "store_failed", route, reason: String(error) }));
          resolve(undefined);
        })
        .finally(() => clearTimeout(timer));
    });
  }

  /** As `call`, for the text of a successful reply. */
  ask(route: string, body: Uint8Array): Promise<string | undefined> {
    return this.call(route, body, async (response) => {
      const text = await response.text();
      return response.ok ? text : undefined;
    });
  }

  // A stub belongs to one request and is broken by any exception, so each call makes its own.
  async #fetch(route: string, body: Uint8Array): Promise<Response> {
    const inboxes = this.#jurisdiction ? this.env.INBOX.jurisdiction(this.#jurisdiction) : this.env.INBOX;
    return inboxes.get(inboxes.idFromName(route)).fetch("https://inbox/", { method: "POST", body });
  }
}

let current: { isolate: Isolate; source: string } | undefined;

/** Cloudflare can keep an isolate across a change of secrets, so a new `env` is looked at afresh. */
export function isolateFor(env: Env): Isolate {
  if (current?.isolate.env === env) return current.isolate;
  const { VARCO, ...others } = env;
  const varco = typeof VARCO === "string" ? VARCO : JSON.stringify(VARCO);
  const bindings = JSON.stringify(Object.fromEntries(Object.entries(others).map(describeBinding)));
  const source = varco + bindings;
  if (current?.source !== source) current = { isolate: new Isolate(env, varco, bindings), source };
  current.isolate.env = env;
  return current.isolate;
}

function describeBinding([name, value]: [string, unknown]): [string, string | null | undefined] {
  if (typeof value === "string") return [name, value];
  return [name, typeof (value as Partial<Fetcher> | null)?.fetch === "function" ? null : undefined];
}
