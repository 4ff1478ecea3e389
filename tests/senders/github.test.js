// Meta signs as GitHub does and has no library of its own, so GitHub's judges both.

import { createHmac } from "node:crypto";
import { sign, verify } from "@octokit/webhooks-methods";
import { createSigner } from "varco";
import { DAMAGED_BODIES, damageTo, differential, header, signsAlike } from "./differential.js";

const NAME = "x-hub-signature-256";
const rewrite = (change) => header(NAME, change);

async function generate(random) {
  const [secret, body] = [`s${random.text(100)}s`, random.json()];
  return { secret, body, headers: { [NAME]: await sign(secret, body) } };
}

function signedAsIs({ secret }, body) {
  return { body, headers: { [NAME]: `sha256=${createHmac("sha256", secret).update(body).digest("hex")}` } };
}

for (const scheme of ["github", "meta"]) {
  differential({
    scheme,
    generate,
    // It takes text alone, and throws a TypeError for anything empty.
    library: ({ secret, body, headers }) => verify(secret, body.toString(), headers[NAME]),
    refusal: TypeError,
    valid: {
      "the body as bytes": ({ body }) => ({ body: Buffer.from(body) }),
      "a form": (request) => signedAsIs(request, `payload=${encodeURIComponent(request.body)}`),
      "a wrong SHA-1 signature beside it": header("x-hub-signature", () => `sha1=${"0".repeat(40)}`),
    },
    damaged: {
      ...DAMAGED_BODIES,
      ...damageTo(NAME),
      "another secret": ({ secret }) => ({ secret: `${secret}0` }),
      "no header": rewrite(() => undefined),
      "no prefix": rewrite((value) => value.replace("sha256=", "")),
      "the header twice": rewrite((value) => `${value}, ${value}`),
      "only a SHA-1 signature": ({ secret, body }) => ({
        headers: { "x-hub-signature": `sha1=${createHmac("sha1", secret).update(body).digest("hex")}` },
      }),
    },
    onlyVarco: {
      "upper-case hex": rewrite((value) => value.replace(/\w{64}/, (tag) => tag.toUpperCase())),
      "white space around the secret": ({ secret }) => ({ secret: `${secret}\r\n` }),
      "a signed empty body": (request) => signedAsIs(request, ""),
      "signed bytes that are not UTF-8": (request) => signedAsIs(request, Buffer.from("caffè", "latin1")),
    },
    onlyLibrary: {
      "invalid bytes in place of U+FFFD": (request) => ({ ...signedAsIs(request, "\ufffd"), body: Buffer.of(0xff) }),
    },
  });

  signsAlike({
    scheme,
    generate,
    sign: ({ secret, body }) => ({ [NAME]: createSigner({ scheme, secrets: [secret] }).sign({ body })[NAME] }),
  });
}
