// A search's events, and what can be done to all of them.
import type { StoredEvent } from "../../js/cli/operator/types.ts";
import { amount, erasureWarning, figure, lastAnswer } from "../../js/cli/operator/words.ts";
import { fill, h, messageOf } from "../shared/dom.ts";
import { foreign, moment, row, stateBadge, table } from "./parts.ts";
import type { Search } from "./search.ts";
import { action, confirm, report, type Session, say } from "./session.ts";

const HEADINGS = ["Event", "Accepted", "State", "Answer", "Type", "Sender's id"];
const PAGE_SIZE = 50;
/** Each step may read 1,000 rows a route, and rows are billed. */
const STEPS_PER_PRESS = 25;

export const REPLAY_STAKES: Record<string, string | undefined> = {
  dead: "A dead letter joins the end of the queue, and keeps its webhook-id.",
  delivered: "A delivered event goes again under a new webhook-id, so the origin will handle it a second time.",
  unwanted: "An unwanted event goes to any origin that wants it now.",
};

export function showResults(session: Session, container: HTMLElement, search: Search, again: () => void): void {
  const { route: _, ...filter } = search;
  const summary = h("p", { role: "status" });
  const tools = h("div", { class: "row" }, ...bulkActions(session, search, again));
  const list = table(HEADINGS, []);
  let steps: ReturnType<Session["client"]["search"]> | undefined;
  let [shown, more] = [0, true];

  const load = async () => {
    summary.textContent = "Searching…";
    steps ??= session.client.search(await session.client.routeNames(search), filter, PAGE_SIZE);
    const first = shown;
    for (let step = 0; more && shown < first + PAGE_SIZE && step < STEPS_PER_PRESS && !session.left.aborted; step++) {
      const { value } = await steps.next();
      more = value?.more ?? false;
      list.tBodies[0]?.append(...(value?.events ?? []).map(eventRow));
      shown = list.rows.length - 1;
      list.hidden = tools.hidden = shown === 0;
    }
    summary.textContent = summaryOf(shown, more);
    if (document.activeElement === further) list.rows[first + 1]?.querySelector("a")?.focus();
    further.hidden = !more;
  };
  const attempt = () =>
    load().catch((error) => {
      further.hidden = true;
      report(session, error, (text) => fill(summary, h("span", { class: "failure" }, text)));
    });
  const further = action(session, {}, "Look further back", attempt);

  further.hidden = list.hidden = tools.hidden = true;
  const hadFocus = container.contains(document.activeElement);
  const head = h("div", { class: "row spread" }, summary, tools);
  const section = h(
    "section",
    { class: "card stack results", "aria-label": "Results", tabindex: "-1" },
    head,
    list,
    further,
  );
  fill(container, section);
  if (hadFocus) section.focus();
  void attempt();
}

function summaryOf(shown: number, more: boolean): string {
  if (more) return shown > 0 ? `The newest ${figure(shown)}.` : "No match among the newest events.";
  return shown > 0 ? `${amount(shown, "event")}.` : "No event matches.";
}

function eventRow(event: StoredEvent): HTMLElement {
  const name = `${event.route}/${event.id}`;
  const [link, state] = [h("a", { href: `#events/${name}` }, name), stateBadge(event.state)];
  const { acceptedAt, type, senderId } = event;
  return row(HEADINGS, [link, moment(acceptedAt), state, lastAnswer(event), foreign(type), foreign(senderId)]);
}

function bulkActions(session: Session, search: Search, again: () => void): (HTMLElement | false)[] {
  const stakes = REPLAY_STAKES[search.state ?? ""];
  const offer = (label: string, work: () => Promise<boolean>) =>
    action(session, {}, label, async () => {
      if ((await work()) && !session.left.aborted) again();
    });
  return [
    stakes !== undefined && offer("Replay all matches", () => replayAll(session, search, stakes)),
    Boolean(search.key ?? search.id) && offer("Erase all matches", () => eraseAll(session, search)),
  ];
}

async function replayAll({ client }: Session, search: Search, stakes: string): Promise<boolean> {
  const scope = "This takes every match, oldest first, and not only those shown.";
  if (!(await confirm("Replay all matches?", `${scope} ${stakes}`, "Replay"))) return false;
  const { route: _, ...filter } = search;
  return track("Replayed", client.changeAll("replay", await client.routeNames(search), filter));
}

/** Erases exactly the events that the question counted. */
async function eraseAll({ client, left }: Session, search: Search): Promise<boolean> {
  const { route: _, ...filter } = search;
  const found: StoredEvent[] = [];
  for await (const { events } of client.search(await client.routeNames(search), filter)) {
    if (left.aborted) return false;
    found.push(...events.filter((event) => event.hasBody));
    say(`Found ${figure(found.length)} so far…`);
  }
  say(found.length > 0 ? undefined : "Every match has been erased already.");
  if (found.length === 0 || !(await confirm("Erase all matches?", erasureWarning(found), "Erase"))) return false;
  async function* totals() {
    let total = 0;
    for (const event of found) {
      total += await client.changeOne("erase", event);
      yield total;
    }
  }
  return track("Erased", totals());
}

async function track(done: string, totals: AsyncIterable<number>): Promise<boolean> {
  let total = 0;
  try {
    for await (total of totals) say(`${done} ${figure(total)} so far…`);
  } catch (error) {
    throw total > 0 ? new Error(`${messageOf(error)} ${done} at least ${figure(total)} before that.`) : error;
  }
  say(`${done} ${amount(total, "event")}.`, total > 0 ? "good" : "plain");
  return true;
}
