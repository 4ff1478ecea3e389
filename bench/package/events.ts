import { createSigner, generateSecret, type SchemeName } from "varco";

/** A `whsec_` secret, which every scheme here can take. */
export const SECRET = generateSecret("standard-webhooks");

/** An event of exactly `size` bytes, made of many small objects as real ones are. */
export function eventBody(size: number, id = "evt_01JGXZ5N8Q3V7K2M4R6T9W0YBC", name = "Niccolo"): Buffer {
  const item = (at: number) => JSON.stringify({ id: `res_${at}`, name, partySize: 2 + (at % 7), seated: at % 3 === 0 });
  const head = `{"id":"${id}","object":"event","type":"reservation_created","data":[${item(0)}`;
  const pieces = [head];
  let left = size - Buffer.byteLength(head) - '],"note":""}'.length;
  for (let at = 1; left > 100; at++) {
    pieces.push(item(at));
    left -= Buffer.byteLength(item(at)) + 1;
  }
  return Buffer.from(`${pieces.join()}],"note":"${".".repeat(left)}"}`);
}

/** Signed headers among the others that a server sees. */
export function signedHeaders(scheme: SchemeName, body: Uint8Array | string): Record<string, string> {
  return {
    host: "app.example.com",
    accept: "*/*",
    "content-type": "application/json",
    "content-length": `${Buffer.byteLength(body)}`,
    "x-forwarded-for": "203.0.113.9",
    ...createSigner({ scheme, secrets: [SECRET] }).sign({ body }),
  };
}

export function sizeLabel(bytes: number): string {
  return bytes < 1024 ? `${bytes} B` : bytes < 1e6 ? `${bytes / 1024} KiB` : `${bytes / 1e6} MB`;
}
