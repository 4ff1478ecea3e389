import type { Diagnosis } from "../../../js/diagnose.ts";
import { schemeNamed } from "../../../js/index.ts";
import { byId, type Child, fill, h } from "../../shared/dom.ts";
import { answerSection, section } from "../parts.ts";
import type { Judgement } from "./judge.ts";

export function showResult({ outcome, notes }: Judgement): void {
  const diagnosis = typeof outcome === "string" ? undefined : outcome;
  const [tone, title, summary] = typeof outcome === "string" ? ["", "Nothing to verify", outcome] : headline(outcome);
  const [verdict, peek] = [byId("verdict", HTMLElement), byId("peek", HTMLElement)];
  byId("result", HTMLElement).dataset.verdict = diagnosis?.verified ? "verified" : "rejected";
  verdict.dataset.tone = peek.dataset.tone = tone;
  // A screen reader would repeat it at every keystroke.
  if (verdict.textContent !== title + summary) {
    fill(verdict, h("span", { class: "mark" }), h("div", {}, h("h2", {}, title), h("p", {}, summary)));
  }
  fill(peek, h("span", { class: "grow" }, `${title}. ${summary}`), h("span", { "aria-hidden": "true" }, "↓"));
  fill(
    byId("findings", HTMLElement),
    ...notes.map((note) => h("div", {}, h("p", { class: "notice", "data-tone": "warn" }, note))),
    ...(diagnosis ? findings(diagnosis) : []),
  );
}

function headline({ verified, scheme, causes, checks, likely }: Diagnosis): [string, string, string] {
  if (verified) return ["good", "Verified", `This is a valid ${schemeNamed(scheme).title} request for this secret.`];
  const proven = causes.map(({ title }) => `${title}.`).join(" ");
  const unexplained = likely.length > 0 && "No signature matches, and no known variant does either.";
  return ["bad", "Rejected", unexplained || proven || (checks.find(({ state }) => state === "failed")?.detail ?? "")];
}

function findings(diagnosis: Diagnosis): Child[] {
  const { causes, likely, ruledOut, checks, answer, senderNext, signedMessage } = diagnosis;
  const list = (items: string[], kind = "") =>
    h("ul", { class: `plain-list ${kind}` }, ...items.map((item) => h("li", {}, item)));
  return [
    ...causes.map(({ code, title, proof, fix }) =>
      h(
        "div",
        { class: "stack tight", "data-cause": code },
        h("h3", { class: "eyebrow" }, causes.length > 1 || likely.length > 0 ? title : "Proof"),
        h("p", {}, proof),
        h("p", { class: "fix" }, h("strong", {}, "Fix: "), fix),
      ),
    ),
    likely.length > 0 && section("Likely causes, not proven", list(likely)),
    ruledOut.length > 0 && section("Ruled out", list(ruledOut, "muted")),
    section("Checks, in order", h("ol", { class: "checks" }, ...checks.map(checkItem))),
    answerSection("The gateway would answer", answer, senderNext),
    signedMessage.length > 0 && section("Signed message", message(signedMessage)),
  ];
}

function checkItem({ name, state, detail }: Diagnosis["checks"][number]): HTMLElement {
  return h(
    "li",
    { "data-state": state, "data-tone": { passed: "good", failed: "bad", skipped: "" }[state] },
    h("span", { class: "mark", role: "img", "aria-label": state }),
    h("strong", {}, name),
    h("span", { class: "detail" }, detail),
  );
}

function message(pieces: Diagnosis["signedMessage"]): HTMLElement {
  const nodes = pieces.flatMap(({ kind, text }) => [
    h("span", { class: kind }, text),
    kind === "invisible" && text === "\\n" && "\n",
  ]);
  return h("pre", { class: "code message", tabindex: "0" }, ...nodes);
}
