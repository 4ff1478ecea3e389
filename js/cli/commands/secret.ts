import { generateSecret, publicKey, schemeNamed, schemes } from "../../index.ts";
import { defineCommand } from "../command.ts";
import { note, print, printJson } from "../terminal.ts";

export default defineCommand({
  operands: [],
  description: [
    "Prints a new secret made of 32 random bytes. The default form suits an origin and the operator's token.",
    `Schemes: ${schemes.map(({ name }) => name).join(", ")}.`,
  ],
  options: { scheme: { type: "string", short: "s", value: "NAME", help: "write it in this scheme's form" } },
  examples: ["varco secret", "varco secret --scheme gestionesala"],

  run(values) {
    const scheme = schemeNamed(values.scheme ?? "standard-webhooks").name;
    const secret = generateSecret(scheme);
    const itsPublicKey = publicKey(scheme, secret);
    if (values.json) {
      printJson({ scheme, secret, publicKey: itsPublicKey });
      return true;
    }
    print(secret);
    if (itsPublicKey) note(`That is a private key. A receiver needs only its public key: ${itsPublicKey}`);
    return true;
  },
});
