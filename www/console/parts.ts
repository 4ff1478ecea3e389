import type { Filter } from "../../js/cli/operator/types.ts";
import { relative, TONES, type Tone } from "../../js/cli/operator/words.ts";
import { type Child, h } from "../shared/dom.ts";

export function card(title: string, ...children: Child[]): HTMLElement {
  return h("section", { class: "card stack" }, h("h2", {}, title), ...children);
}

/** On a phone each row becomes a block, and each cell shows its heading. */
export function table(headings: string[], rows: Child[][]): HTMLTableElement {
  const head = h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading)));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, ...rows.map((cells) => row(headings, cells))));
}

export function row(headings: string[], cells: Child[]): HTMLElement {
  return h("tr", {}, ...cells.map((cell, column) => h("td", { "data-label": headings[column] ?? "" }, cell || "–")));
}

export function pairs(kind: "tiles" | "facts", entries: [label: string, value: Child][]): HTMLElement {
  return h("dl", { class: kind }, ...entries.map(([label, it]) => h("div", {}, h("dt", {}, label), h("dd", {}, it))));
}

export function badge(text: string, tone: Tone): HTMLElement {
  return h("span", { class: "badge", "data-tone": tone }, text);
}

export function stateBadge(state: keyof typeof TONES): HTMLElement {
  return badge(state, TONES[state]);
}

/** A sender's text, isolated so that it cannot reorder what is around it. */
export function foreign(text: string | null): Child {
  return text && h("code", {}, h("bdi", {}, text));
}

export function ago(time: string | null): Child {
  return time && h("time", { datetime: time, title: time }, relative(time));
}

/** In the reader's time zone. */
export function moment(time: string): HTMLElement {
  const text = new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return h("time", { datetime: time, title: time }, text);
}

export function field(label: string, control: HTMLElement): HTMLElement {
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control);
}

/** A URL lasts in the browser's history, so it holds nothing that a sender wrote. */
export function searchHash({ route, state, origin, since, until }: Filter & { route?: string }): string {
  const given = Object.entries({ route, state, origin, since, until }).filter(([, value]) => value);
  return given.length > 0 ? `#events?${new URLSearchParams(given as string[][])}` : "#events";
}
