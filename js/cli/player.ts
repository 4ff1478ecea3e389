// Plays a sender against a URL. What differs between senders comes from the core.
import { randomUUID } from "node:crypto";
import {
  createSigner,
  createVerifier,
  generateSecret,
  type Scheme,
  type SecretInput,
  schemeNamed,
  schemes,
  VarcoError,
} from "../index.ts";
import { type Options, Trouble, type Values } from "./command.ts";
import { httpUrl, post, type Reply } from "./http.ts";
import { at, findConfig, listAt, PROJECT_OPTIONS, readWorker, varcoSettings } from "./project.ts";
import { DEFAULT_SECRET, findSecret, readSecret, SECRET_OPTIONS } from "./secrets.ts";
import { note, styled } from "./terminal.ts";

export const PLAYER_OPTIONS = {
  scheme: { type: "string", short: "s", value: "NAME", help: "the sender to play" },
  ...SECRET_OPTIONS,
  ...PROJECT_OPTIONS,
} as const satisfies Options;

export const PLAYER_HELP = [
  "In a gateway's folder, the scheme and secret are those of the route that the URL names.",
  "Secrets come from the environment, .dev.vars or a prompt.",
  `Schemes: ${schemes.map(({ name }) => name).join(", ")}.`,
];

export interface Event {
  /** Absent where the signer is to choose it. */
  id?: string;
  type?: string;
  body: Uint8Array;
}

export interface Signed {
  headers: Record<string, string>;
  body: Uint8Array;
}

/** For a sender that does not state how long it waits. */
const DEFAULT_TIMEOUT_S = 15;

export class Player {
  readonly scheme: Scheme;
  readonly url: URL;
  readonly secret: SecretInput;
  readonly #signedUrl: string;

  static async create(address: string, values: Values<typeof PLAYER_OPTIONS>): Promise<Player> {
    const url = httpUrl(address);
    const route = routeOf(url, values);
    const schemeName = values.scheme ?? at(route, "scheme");
    if (!schemeName) throw new Trouble(`Name the sender with --scheme: ${schemes.map(({ name }) => name).join(", ")}.`);
    const scheme = schemeNamed(String(schemeName));

    const named = values["secret-env"] ?? (findSecret(DEFAULT_SECRET, values) && DEFAULT_SECRET);
    const entry = named ?? listAt(route, "secrets")[0] ?? DEFAULT_SECRET;
    const name = String(at(entry, "name") ?? entry).trim();
    const secret = { value: await readSecret(name, values), encoding: at(entry, "encoding") as "text" | undefined };
    try {
      createSigner({ scheme: scheme.name, secrets: [secret] });
    } catch (error) {
      throw new Trouble(`${name}: ${(error as Error).message.replace("secrets[0]: ", "")}.`);
    }
    if (!values.json) note(styled("dim", `Playing ${scheme.title}, with the secret in ${name}.`));
    const publicUrl = at(route, "public_url");
    return new Player(scheme, url, secret, publicUrl ? `${String(publicUrl).trim()}${url.search}` : url.href);
  }

  private constructor(scheme: Scheme, url: URL, secret: SecretInput, signedUrl: string) {
    this.scheme = scheme;
    this.url = url;
    this.secret = secret;
    this.#signedUrl = signedUrl;
  }

  sample(type = this.scheme.eventTypes[0], id = newId()): Event {
    return { id, type, body: Buffer.from(this.scheme.sample({ type, id })) };
  }

  sign({ id, type, body }: Event, { attempt = 1, skewS = 0, secrets = [this.secret] } = {}): Signed {
    const now = new Date(Date.now() + skewS * 1000);
    const signer = createSigner({ scheme: this.scheme.name, secrets });
    const headers = signer.sign({ id, type, body, attempt, now, url: this.#signedUrl });
    return { headers: { "content-type": this.scheme.contentType, ...headers }, body };
  }

  /** The event under a secret that the receiver has never seen. */
  forge(event: Event): Signed {
    return this.sign(event, { secrets: [generateSecret(this.scheme.name)] });
  }

  /** The core's own verdict on a request: the event's identity, or why it must be refused. */
  judge(request: Signed): string | VarcoError {
    try {
      const verifier = createVerifier({ scheme: this.scheme.name, secrets: [this.secret] });
      return verifier.verify({ ...request, url: this.#signedUrl }).id;
    } catch (error) {
      if (error instanceof VarcoError) return error;
      throw error;
    }
  }

  isValid(request: Signed): boolean {
    return typeof this.judge(request) === "string";
  }

  post({ headers, body }: Signed): Promise<Reply> {
    return post(this.url, headers, body, this.scheme.sender.timeoutS ?? DEFAULT_TIMEOUT_S);
  }
}

export function newId(): string {
  return `evt_${randomUUID().replaceAll("-", "").slice(0, 20)}`;
}

/** The route of this folder's gateway that the URL names, unless another scheme was asked for. */
function routeOf(url: URL, values: Values<typeof PLAYER_OPTIONS>): unknown {
  const file = findConfig(values);
  const route = file && at(varcoSettings(readWorker(file, values)), "routes", url.pathname.replace(/^\/|\/$/g, ""));
  const isSame = (name: unknown) => schemeNamed(String(name)) === schemeNamed(String(at(route, "scheme")));
  return route && (!values.scheme || isSame(values.scheme)) ? route : undefined;
}
