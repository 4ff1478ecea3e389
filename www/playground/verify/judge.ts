// From what is in the form to what is shown, with no DOM, so that a worker can run it too.

import { type Diagnosis, diagnose, type PastedRequest, parseRequest, suggestScheme } from "../../../js/diagnose.ts";
import type { SchemeName } from "../../../js/index.ts";
import { messageOf } from "../../shared/dom.ts";

export interface Question {
  /** The whole request, or only its headers if `body` is given. */
  text: Uint8Array;
  body?: Uint8Array;
  secret: string;
  encoding?: "text" | "base64url";
  scheme?: SchemeName;
  url: string;
  now: Date | "sent";
}

export interface Judgement {
  suggested?: SchemeName;
  pastedUrl?: string;
  notes: string[];
  /** A diagnosis, or why there can be none. */
  outcome: Diagnosis | string;
}

export function judge(question: Question): Judgement {
  let request: PastedRequest;
  try {
    request = read(question);
  } catch (error) {
    return { notes: [], outcome: `${messageOf(error).replace(/^./, (first) => first.toUpperCase())}.` };
  }
  const { headers, body, notes, url: pastedUrl } = request;
  const suggested = suggestScheme(headers);
  const scheme = question.scheme ?? suggested;
  const secrets = [{ value: question.secret, encoding: question.encoding }];
  const outcome = scheme
    ? diagnose({ scheme, secrets, headers, body, url: question.url || pastedUrl, now: question.now })
    : "None of these headers is a known sender's. Choose the scheme to see which ones it needs.";
  return { suggested, pastedUrl, notes, outcome };
}

function read({ text, body }: Question): PastedRequest {
  const request = parseRequest(text);
  if (!body) return request;
  if (request.body.some((byte) => byte > 0x20)) {
    throw new Error("the headers go on after an empty line; remove it, or move what follows to the body");
  }
  return { ...request, body, notes: [] };
}
