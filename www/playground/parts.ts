// What more than one view shows.

import type { Answer } from "../../js/index.ts";
import { type Child, h } from "../shared/dom.ts";

export function headerLines(headers: Record<string, string>): string {
  return Object.entries(headers)
    .map(([name, value]) => `${name}: ${value}\n`)
    .join("");
}

export function toneOf(status: number): string {
  if (status < 300) return "good";
  return status < 500 ? "bad" : "warn";
}

export function section(title: string, content: Child): HTMLElement {
  return h("div", { class: "stack tight" }, h("h3", { class: "eyebrow" }, title), content);
}

/** An answer, and what its recipient does next. */
export function answerSection(title: string, answer: Answer, next: string | undefined): HTMLElement {
  const status = h("span", { class: "badge", "data-tone": toneOf(answer.status) }, `HTTP ${answer.status}`);
  const headers = Object.fromEntries(answer.headers.filter(([name]) => name !== "content-type"));
  return h(
    "div",
    { class: "answer stack tight" },
    h("div", { class: "row spread" }, h("h3", { class: "eyebrow" }, title), status),
    h("pre", { class: "code" }, headerLines(headers), answer.body),
    next && h("p", {}, next),
  );
}
