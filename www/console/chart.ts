import type { Hour, Route } from "../../js/cli/operator/types.ts";
import { figure } from "../../js/cli/operator/words.ts";
import { h } from "../shared/dom.ts";
import { card, table } from "./parts.ts";

const LABELS = { accepted: "Accepted", rejected: "Rejected", delivered: "Delivered", failed: "Failed attempts" };
type Series = keyof typeof LABELS;
const SERIES = Object.keys(LABELS) as Series[];
/** Each hour has two bars: what came in, and what went out. */
const BARS: Series[][] = [SERIES.slice(0, 2), SERIES.slice(2)];

export function trafficCard(routes: Route[]): HTMLElement {
  const hours = sumByHour(routes);
  const top = roundUp(Math.max(...hours.flatMap((hour) => BARS.map((bar) => sum(bar.map((name) => hour[name]))))));
  const legend = SERIES.map((name) => {
    const total = h("b", {}, figure(sum(hours.map((hour) => hour[name]))));
    return h("li", {}, h("i", { class: name }), LABELS[name], total);
  });
  const plot = h(
    "div",
    { class: "chart", role: "img", "aria-label": "Traffic by the hour. The figures follow in a table." },
    h("div", { class: "scale" }, ...[top, top / 2, 0].map((value) => h("span", {}, figure(value)))),
    h("div", { class: "hours" }, ...hours.map((hour) => column(hour, top))),
  );
  const busy = hours.filter((hour) => SERIES.some((name) => hour[name] > 0)).reverse();
  const rows = busy.map((hour) => [clock(hour), ...SERIES.map((name) => figure(hour[name]))]);
  const figures = rows.length > 0 ? table(["Hour", ...Object.values(LABELS)], rows) : h("p", {}, "No traffic.");
  const details = h("details", {}, h("summary", { class: "hint" }, "Figures by the hour"), figures);
  return card("Last 24 hours", h("ul", { class: "legend" }, ...legend), plot, details);
}

function column(hour: Hour, top: number): HTMLElement {
  const segment = (name: Series) => {
    const element = h("i", { class: name });
    element.style.height = `${(100 * hour[name]) / top}%`;
    return hour[name] > 0 && element;
  };
  const title = [clock(hour), ...SERIES.map((name) => `${LABELS[name]}: ${figure(hour[name])}`)].join("\n");
  return h("div", { title, "data-hour": clock(hour) }, ...BARS.map((bar) => h("span", {}, ...bar.map(segment))));
}

function sumByHour(routes: Route[]): Hour[] {
  const hours = new Map<string, Hour>();
  for (const hour of routes.flatMap(({ traffic }) => traffic)) {
    const total = hours.get(hour.hour);
    if (total) for (const name of SERIES) total[name] += hour[name];
    else hours.set(hour.hour, { ...hour });
  }
  return [...hours.values()].sort((a, b) => a.hour.localeCompare(b.hour)).slice(-24);
}

/** To a round figure whose half is whole. */
function roundUp(value: number): number {
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(Math.max(value, 1) / 2)));
  return Math.max(1, Math.ceil(value / step)) * step;
}

function clock({ hour }: Hour): string {
  return new Date(hour).toLocaleTimeString("en-GB", { timeStyle: "short" });
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
