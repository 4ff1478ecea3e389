import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { createSigner } from "varco";
import * as imported from "varco/diagnose";

const required = createRequire(import.meta.url)("../../dist/diagnose/cjs/index.js");

for (const [form, { diagnose, parseRequest, suggestScheme, toCurl }] of Object.entries({ imported, required })) {
  test(`varco/diagnose, ${form}, reads a command and proves its fault`, () => {
    const now = new Date("2026-01-01T00:00:00Z");
    const headers = createSigner({ scheme: "stripe", secrets: ["b"] }).sign({ body: '{"id":"1"}', now });
    const request = parseRequest(toCurl({ url: "https://example.com/", headers, body: '{ "id": "1" }' }));
    assert.equal(suggestScheme(new Headers(headers)), "stripe");

    const codes = (more) => diagnose({ ...request, secrets: ["a", "b"], ...more }).causes.map(({ code }) => code);
    assert.deepEqual(codes(), ["json_reserialised", "clock_skew"]);
    assert.deepEqual(codes({ now }), ["json_reserialised"]);
    assert.equal(diagnose({ headers, body: '{"id":"1"}', secrets: ["b"], now: "sent" }).id, "1");

    assert.equal(diagnose({ ...request, secrets: [undefined] }).error, "misconfigured");
    assert.throws(() => diagnose({ headers, body: { id: "1" }, secrets: ["b"] }), { code: "body_consumed" });
    assert.throws(() => diagnose({ headers: {}, body: "", secrets: ["b"] }), /name the scheme/);
    assert.throws(() => parseRequest("curl 'a"), /never closed/);
  });
}
