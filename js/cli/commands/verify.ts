import { type Diagnosis, diagnose, parseRequest, suggestScheme } from "../../diagnose.ts";
import { instant } from "../../options.ts";
import { defineCommand } from "../command.ts";
import { readBytes } from "../files.ts";
import { chooseSender, SENDER_HELP, SENDER_OPTIONS } from "../sender.ts";
import { note, print, printJson, printTable, styled } from "../terminal.ts";

const STYLES = { passed: "green", failed: "red", skipped: "dim" } as const;

export default defineCommand({
  operands: ["FILE"],
  description: [
    "Checks a captured request, and on failure names the cause that it can prove.",
    "FILE holds a raw HTTP request or a curl command; - is standard input. The headers suggest the scheme.",
    ...SENDER_HELP,
  ],
  options: {
    now: { type: "string", value: "TIME", help: 'judge it as of an ISO 8601 time, or as of when it was "sent"' },
    body: { type: "string", value: "FILE", help: "take the body's exact bytes from this file" },
    url: { type: "string", value: "URL", help: "the URL that the sender called, for a scheme that signs it" },
    ...SENDER_OPTIONS,
  },
  examples: ["varco verify request.http --now sent", "varco verify request.txt --secret-env SALA_SECRET"],

  async run(values, [file = ""]) {
    const now = values.now === undefined || values.now === "sent" ? values.now : new Date(instant("--now", values.now));
    const { headers, notes, ...request } = parseRequest(await readBytes(file));
    const body = values.body === undefined ? request.body : await readBytes(values.body);
    const address = URL.parse(values.url ?? request.url ?? "", "https://localhost");
    const { scheme, secret, secretName, publicUrl } = await chooseSender(address, values, suggestScheme(headers));
    const url = values.url ?? publicUrl ?? request.url;
    const diagnosis = diagnose({ scheme: scheme.name, secrets: [secret], headers, body, url, now });

    if (values.json) {
      // It holds the body, and results end up in logs.
      printJson({ ...diagnosis, signedMessage: undefined, notes });
      return diagnosis.verified;
    }
    note(styled("dim", `Checking as ${scheme.title}, with the secret in ${secretName}.`));
    for (const line of notes) note(styled("yellow", "Note: "), line);
    printDiagnosis(diagnosis);
    if (diagnosis.error === "stale_timestamp" && now === undefined) print("To judge an old capture, add --now sent.");
    return diagnosis.verified;
  },
});

function printDiagnosis({
  checks,
  causes,
  ruledOut,
  likely,
  verified,
  id,
  error,
  answer,
  senderNext,
}: Diagnosis): void {
  printTable(checks.map(({ state, name, detail }) => [styled(STYLES[state], state), name, detail]));
  for (const { title, proof, fix } of causes) printList(`Cause: ${title}`, [proof, `Fix: ${fix}`]);
  if (ruledOut.length > 0) printList("Ruled out", ruledOut);
  if (likely.length > 0) printList("Likely, though not proven", likely);
  print();
  if (verified) print(styled("green", "Verified"), `: the event's id is ${id}.`);
  else print(styled("red", "Rejected"), `: ${answer.status} ${error}. ${senderNext}`);
}

function printList(title: string, lines: string[]): void {
  print();
  print(styled("bold", title));
  for (const line of lines) print(`  ${line}`);
}
