// The gate, and which view the URL's hash names.
import { Client } from "../../js/cli/operator/client.ts";
import { byId, fill, h, messageOf } from "../shared/dom.ts";
import { eventView } from "./event.ts";
import { overview } from "./overview.ts";
import { searchView } from "./search.ts";
import { report, type Session, say } from "./session.ts";

const gate = byId("gate", HTMLFormElement);
const token = byId("token", HTMLInputElement);
const view = byId("view", HTMLElement);

/** The only place that holds the token. */
let unlocked: Omit<Session, "left"> | undefined;
let leaving = new AbortController();

async function unlock(): Promise<void> {
  const client = new Client(location.origin, token.value);
  unlocked = { client, status: await client.status(), lock };
  token.value = "";
  await show();
}

function lock(reason = ""): void {
  unlocked = undefined;
  const refusal = byId("refusal", HTMLElement);
  refusal.textContent = reason;
  refusal.hidden = !reason;
  void show();
}

async function show(): Promise<void> {
  leaving.abort();
  leaving = new AbortController();
  say();
  fill(view);
  gate.hidden = Boolean(unlocked);
  for (const id of ["views", "lock"]) byId(id, HTMLElement).hidden = !unlocked;
  if (!unlocked) return token.focus();

  const session = { ...unlocked, left: leaving.signal };
  const [path = "", query] = location.hash.slice(1).split("?");
  const [section, route, id] = path.split("/");
  const current = section === "events" ? "#events" : "#overview";
  for (const link of document.querySelectorAll<HTMLAnchorElement>("#views a")) {
    link.ariaCurrent = link.hash === current ? "page" : null;
  }
  let content: Node[];
  try {
    if (section !== "events") content = await overview(session, section === "routes" ? route : undefined);
    else if (route && id) content = await eventView(session, { route, id });
    else content = searchView(session, new URLSearchParams(query));
  } catch (error) {
    report(session, error, () => {});
    content = [
      h("h1", {}, "This could not be opened"),
      h("p", { class: "notice", "data-tone": "bad" }, messageOf(error)),
    ];
  }
  if (session.left.aborted) return;
  fill(view, ...content);
  const heading = view.querySelector("h1");
  heading?.setAttribute("tabindex", "-1");
  heading?.focus();
}

gate.addEventListener("submit", (event) => {
  event.preventDefault();
  unlock().catch((error) => lock(messageOf(error)));
});
// A reload also drops what was searched for.
byId("lock", HTMLElement).addEventListener("click", () => location.reload());
addEventListener("hashchange", show);

if (isSecureContext) token.focus();
else {
  lock("This page came over plain HTTP, where the token could be read. Open it with https://.");
  for (const control of gate.querySelectorAll("input, button")) control.setAttribute("disabled", "");
}
