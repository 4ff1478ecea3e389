// Which sender a command is about: the one named in its options, or else by a route of this folder's gateway.
import { type Scheme, schemeNamed, schemes } from "../index.ts";
import { type Options, Trouble, type Values } from "./command.ts";
import { at, findConfig, listAt, PROJECT_OPTIONS, readWorker, varcoSettings } from "./project.ts";
import { findSecret, readSecret } from "./secrets.ts";

const DEFAULT_SECRET = "VARCO_SECRET";
const NAMES = schemes.map(({ name }) => name).join(", ");

export const SENDER_OPTIONS = {
  scheme: { type: "string", short: "s", value: "NAME", help: "the sender's scheme" },
  "secret-env": {
    type: "string",
    value: "NAME",
    help: `the variable that holds the secret (default: ${DEFAULT_SECRET})`,
  },
  ...PROJECT_OPTIONS,
} as const satisfies Options;

export const SENDER_HELP = [
  "In a gateway's folder, the scheme and secret default to those of the route that the URL names.",
  "The secret comes from the environment, .dev.vars or a prompt.",
  `Schemes: ${NAMES}.`,
];

export type SenderValues = Values<typeof SENDER_OPTIONS>;

export interface Sender {
  scheme: Scheme;
  secretName: string;
  secret: { value: string; encoding?: "text" | "base64url" };
  /** The route's `public_url` with the request's query, where it has one. */
  publicUrl?: string;
}

export async function chooseSender(url: URL | null, values: SenderValues, guess?: string): Promise<Sender> {
  const route = url && routeOf(url, values);
  const schemeName = values.scheme ?? at(route, "scheme") ?? guess;
  if (!schemeName) throw new Trouble(`Name the sender with --scheme: ${NAMES}.`);
  const scheme = schemeNamed(String(schemeName));

  const named = values["secret-env"] ?? (findSecret(DEFAULT_SECRET, values) && DEFAULT_SECRET);
  const entry = named ?? listAt(route, "secrets")[0] ?? DEFAULT_SECRET;
  const secretName = String(at(entry, "name") ?? entry).trim();
  const encoding = at(entry, "encoding") as Sender["secret"]["encoding"];
  const base = at(route, "public_url");
  const publicUrl = base ? `${String(base).trim()}${url?.search}` : undefined;
  return { scheme, secretName, secret: { value: await readSecret(secretName, values), encoding }, publicUrl };
}

/** A route of another scheme than the one asked for does not count. */
function routeOf(url: URL, values: SenderValues): unknown {
  const file = findConfig(values);
  const route = file && at(varcoSettings(readWorker(file, values)), "routes", url.pathname.replace(/^\/|\/$/g, ""));
  const isSame = (name: string) => schemeNamed(name) === schemeNamed(String(at(route, "scheme")));
  return route && (!values.scheme || isSame(values.scheme)) ? route : undefined;
}
