import { PAGE, POLICY } from "../generated/console.js";

/** The console is one page, the same for everyone. What it shows comes from the operator API, under the token. */
export function serveConsole(path: string): Response {
  const headers = { "cache-control": "no-store", "x-content-type-options": "nosniff" };
  if (path !== "") {
    const refusal = { error: "not_found", message: "there is no such address; the console is at /_varco/" };
    return Response.json(refusal, { status: 404, headers });
  }
  return new Response(PAGE, {
    headers: {
      ...headers,
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": POLICY,
      "cross-origin-opener-policy": "same-origin",
      "referrer-policy": "no-referrer",
      "x-robots-tag": "noindex",
    },
  });
}
