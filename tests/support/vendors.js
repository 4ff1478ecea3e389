// The two vendors as their pages describe them, on node:crypto and not on our own signer.

import { createHmac, randomUUID } from "node:crypto";

export const SECRET = "a sender's secret, for tests";

const tag = (secret, head, body) => createHmac("sha256", secret).update(head).update(body).digest("hex");
const nowS = () => Math.floor(Date.now() / 1000);
const json = { "content-type": "application/json" };

export function rolchat({
  id = randomUUID(),
  type = "conversation.created",
  secret = SECRET,
  ts = nowS(),
  ...more
} = {}) {
  const { body = JSON.stringify({ id, type, data: more.data ?? {} }), nonce = randomUUID() } = more;
  const headers = {
    "x-rolchat-timestamp": `${ts}`,
    "x-rolchat-signature": `sha256=${tag(secret, `${ts}.`, body)}`,
    "x-rolchat-nonce": nonce,
    "x-rolchat-event-id": id,
  };
  return { route: "chat", id, body, headers: { ...json, ...headers, ...more.headers } };
}

export function automation({ id = randomUUID(), body = '{"ping":true}', secret = SECRET, ts = nowS(), ...more } = {}) {
  const headers = {
    "x-rolchat-timestamp": `${ts}`,
    "x-rolchat-signature-v2": tag(secret, `${ts}.`, body),
    "x-rolchat-delivery-id": id,
  };
  return { route: "auto", id, body, headers: { ...json, ...headers, ...more.headers } };
}

/** `key` is the reservation, and so the order key. */
export function sala({ id = randomUUID(), key = id, type = "reservation_created", ts = nowS(), ...more } = {}) {
  const { venue = "venue-1", secrets = [more.secret ?? SECRET], note } = more;
  const { body = JSON.stringify({ id, type, venueId: venue, data: { reservation: { id: key, note } } }) } = more;
  const headers = {
    "x-gestionesala-timestamp": `${ts}`,
    "x-gestionesala-signature": secrets.map((secret) => `v1=${tag(secret, `v1\n${ts}\n${id}\n`, body)}`).join(","),
    "x-gestionesala-idempotency-key": id,
  };
  return { route: "sala", id, body, headers: { ...json, ...headers, ...more.headers } };
}

/** An event as the bytes of an HTTP request. */
export function rawRequest({ route, headers, body }) {
  const fields = Object.entries({ ...headers, host: "gateway", "content-length": Buffer.byteLength(body) });
  const head = `POST /${route} HTTP/1.1\r\n${fields.map((field) => `${field.join(": ")}\r\n`).join("")}\r\n`;
  return Buffer.concat([Buffer.from(head), Buffer.from(body)]);
}
