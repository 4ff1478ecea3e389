// One event: where it went, each attempt, and its body on request.
import type { Delivery, EventName, StoredEvent } from "../../js/cli/operator/types.ts";
import { amount, answerOf, bytes, erasureWarning, factsOf, figure, toneOf } from "../../js/cli/operator/words.ts";
import { button, type Child, fill, h } from "../shared/dom.ts";
import { card, foreign, moment, pairs, stateBadge } from "./parts.ts";
import { REPLAY_STAKES } from "./results.ts";
import { rememberedHash } from "./search.ts";
import { action, confirm, keepFresh, redraw, type Session, say } from "./session.ts";

/** More than this makes a page slow to lay out. */
const MAX_SHOWN_CHARACTERS = 100_000;

export async function eventView(session: Session, name: EventName): Promise<Node[]> {
  const [top, bottom] = [h("div", { class: "stack" }), h("div")];
  let event: StoredEvent | undefined;
  let delayMs = 500;
  const draw = async () => {
    const before = event;
    event = await session.client.event(name);
    // Soon after a change, and ever more rarely while it stays pending.
    delayMs = event.state !== "pending" ? 300_000 : before?.state !== "pending" ? 500 : Math.min(2 * delayMs, 60_000);
    const head = headline(session, event, () => refresh());
    redraw(top, head, h("div", { class: "halves" }, factsCard(event), timelines(event)));
    if (event.hasBody !== before?.hasBody) fill(bottom, bodyCard(session, event));
  };
  await draw();
  const refresh = keepFresh(session, draw, () => delayMs);
  return [top, bottom];
}

function headline(session: Session, event: StoredEvent, refresh: () => Promise<void>): HTMLElement {
  const stakes = REPLAY_STAKES[event.state];
  const replay = action(session, { id: "replay", class: "button primary" }, "Replay", async () => {
    if (event.state === "delivered" && !(await confirm("Replay this event?", stakes ?? "", "Replay"))) return;
    await session.client.changeOne("replay", event);
    say("Queued for delivery.", "good");
    await refresh();
  });
  const erase = action(session, { id: "erase" }, "Erase", async () => {
    if (!(await confirm("Erase this event?", erasureWarning([event]), "Erase"))) return;
    await session.client.changeOne("erase", event);
    say("Erased.", "good");
    await refresh();
  });
  const title = h("h1", { tabindex: "-1" }, `${event.route}/${event.id} `, stateBadge(event.state));
  const again = action(session, { id: "refresh" }, "Refresh", refresh);
  const tools = h("div", { class: "row" }, again, event.hasBody && erase, event.hasBody && stakes && replay);
  return h("div", { class: "row spread" }, h("div", {}, h("a", { href: rememberedHash() }, "← Events"), title), tools);
}

function factsCard(event: StoredEvent): HTMLElement {
  const { route, orderKey: key } = event;
  const facts = pairs("facts", [
    ["Route", h("a", { href: `#routes/${route}` }, route)],
    ["Accepted", moment(event.acceptedAt)],
    ...factsOf(event).map(([label, value]): [string, Child] => [label, foreign(value)]),
  ]);
  const showKin = () => location.assign(rememberedHash({ route, key: key ?? "" }));
  const kin = key && button({ id: "kin", class: "button small" }, showKin, "All with this order key");
  return card("Event", facts, kin && h("div", {}, kin));
}

function timelines({ deliveries }: StoredEvent): HTMLElement {
  const nowhere = card("Deliveries", h("p", { class: "muted" }, "No origin wanted this event."));
  return h("div", { class: "stack" }, ...(deliveries.length > 0 ? deliveries.map(timeline) : [nowhere]));
}

function timeline({ origin, state, webhookId, tries, replays, attempts }: Delivery): HTMLElement {
  const steps = attempts.map((attempt) => {
    const took = h("span", { class: "hint" }, `${figure(attempt.tookMs)} ms`);
    const parts = [h("span", { class: "mark" }), h("b", {}, answerOf(attempt)), moment(attempt.at), took];
    return h("li", { "data-tone": toneOf(attempt) }, ...parts);
  });
  const dropped = tries - attempts.length;
  if (dropped > 0) steps.splice(1, 0, h("li", { class: "hint gap" }, `${amount(dropped, "attempt")} not kept`));
  return card(
    `To ${origin}`,
    h("p", { class: "row" }, stateBadge(state), `${amount(tries, "attempt")}, ${amount(replays, "replay")}`),
    steps.length > 0 && h("ol", { class: "timeline", "aria-label": `Attempts to ${origin}` }, ...steps),
    h("p", { class: "hint" }, "webhook-id ", h("code", {}, webhookId)),
  );
}

function bodyCard(session: Session, event: StoredEvent): HTMLElement {
  if (!event.hasBody) return card("Body", h("p", { class: "muted" }, "It has been erased."));
  // The body leaves the gateway only when it is asked for.
  const content = async () => {
    const { bodyBase64 } = await session.client.event(event, true);
    return Uint8Array.from(atob(bodyBase64 ?? ""), (character) => character.charCodeAt(0));
  };
  const place = h("div", { class: "stack tight", hidden: "" });
  const toggle = action(session, { id: "body" }, "Show body", async () => {
    fill(place, ...(place.hidden ? preview(await content()) : []));
    place.hidden = !place.hidden;
    toggle.textContent = place.hidden ? "Show body" : "Hide body";
  });
  const save = action(session, { id: "download" }, "Download", async () => {
    const href = URL.createObjectURL(new Blob([await content()], { type: "application/octet-stream" }));
    h("a", { href, download: `${event.route}-${event.id}.body` }).click();
    URL.revokeObjectURL(href);
  });
  const hint = h("span", { class: "hint" }, "It may hold personal data, such as a guest's allergies.");
  return card("Body", h("div", { class: "row" }, toggle, save, hint), place);
}

function preview(content: Uint8Array): Child[] {
  const hint = (text: string) => h("p", { class: "hint" }, text);
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(content);
    const cut =
      text.length > MAX_SHOWN_CHARACTERS && hint(`This is its beginning. Download all ${bytes(content.length)}.`);
    return [h("pre", { class: "code" }, text.slice(0, MAX_SHOWN_CHARACTERS)), cut];
  } catch {
    return [hint("It is not UTF-8 text. Download it for the exact bytes.")];
  }
}
