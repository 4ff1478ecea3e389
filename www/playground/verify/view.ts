import { type SchemeName, schemeNamed, schemes } from "../../../js/index.ts";
import { button, byId, fill, h, press } from "../../shared/dom.ts";
import { utf8 } from "../exact-field.ts";
import { createAsker } from "./ask.ts";
import { type Capture, capture, EXAMPLES } from "./examples.ts";
import { RequestForm } from "./form.ts";
import type { Judgement, Question } from "./judge.ts";
import { showResult } from "./result.ts";

/** Gives a function that fills the view in. */
export function startVerify(wasm: ArrayBuffer): (capture: Capture) => void {
  const secret = byId("secret", HTMLInputElement);
  const scheme = byId("scheme", HTMLSelectElement);
  const encoding = byId("encoding", HTMLSelectElement);
  const url = byId("url", HTMLInputElement);
  const asSent = byId("as-sent", HTMLInputElement);
  const examples = byId("examples", HTMLElement);
  const result = byId("result", HTMLElement);
  const detected = new Option("", "");
  const form = new RequestForm(edited, (outcome) => show({ notes: [], outcome }));
  const ask = createAsker(wasm, show);
  let example: { signature: string; signedAt: Date } | undefined;

  function show(judgement: Judgement): void {
    const { suggested, pastedUrl, outcome } = judgement;
    detected.text = suggested ? `Detected: ${schemeNamed(suggested).title}` : "Detect from the headers";
    url.placeholder = pastedUrl ?? "https://example.com/webhooks";
    byId("url-field", HTMLElement).hidden = typeof outcome === "string" || !schemeNamed(outcome.scheme).signsUrl;
    showResult(judgement);
    result.ariaBusy = "false";
  }

  function update(): void {
    const request = form.read();
    // The clock stands still for an example, which would otherwise go stale while it is studied.
    const isExample = example && new TextDecoder().decode(request.text.subarray(0, 2000)).includes(example.signature);
    result.ariaBusy = "true";
    delete result.dataset.verdict;
    ask({
      ...request,
      secret: secret.value,
      encoding: (encoding.value || undefined) as Question["encoding"],
      scheme: (scheme.value || undefined) as SchemeName | undefined,
      url: url.value.trim(),
      now: asSent.checked ? "sent" : (isExample && example?.signedAt) || new Date(),
    });
  }

  function edited(): void {
    press(examples);
    update();
  }

  function load(given: Capture, chip?: Element): void {
    form.showWhole(utf8(given.request));
    secret.value = given.secret;
    scheme.value = given.scheme ?? "";
    encoding.value = url.value = "";
    asSent.checked = false;
    press(examples, chip);
    update();
  }

  const chips = EXAMPLES.map((chosen) => {
    const choose = () => {
      const signedAt = new Date();
      const given = capture(chosen, signedAt);
      example = { signature: given.request.match(/^.*signature.*$/m)?.[0] ?? given.request, signedAt };
      load(given, chip);
    };
    const chip = button({ class: "chip" }, choose, chosen.label);
    return chip;
  });

  fill(scheme, detected, ...schemes.map(({ title, name }) => new Option(title, name)));
  fill(examples, h("span", { class: "eyebrow" }, "Try"), ...chips);
  byId("input", HTMLElement).addEventListener("input", ({ target }) => {
    if (target !== byId("file", HTMLElement)) edited();
  });
  byId("peek", HTMLElement).addEventListener("click", () => {
    result.focus({ preventScroll: true });
    result.scrollIntoView();
  });
  byId("clear", HTMLElement).addEventListener("click", () => {
    load({ request: "", secret: "" });
    byId("request", HTMLElement).focus();
  });
  chips[0]?.click();
  return load;
}
