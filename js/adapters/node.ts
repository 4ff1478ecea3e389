import type { IncomingMessage, ServerResponse } from "node:http";
import type { Receiver } from "../receiver.ts";
import { answer, checkReceiver, type Known } from "./serve.ts";

/** A request listener for `node:http`. It reads the body itself, and never rejects. */
export function nodeHandler(receiver: Receiver): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  checkReceiver(receiver);
  return async (request, response) => {
    // Express adds its own view of the address and URL to the request.
    const { status, headers, body } = await answer(receiver, request, request as Known);
    // A timeout middleware may have answered meanwhile.
    if (response.headersSent) return;
    response.statusCode = status;
    for (const [name, value] of headers) response.setHeader(name, value);
    response.end(body);
  };
}
