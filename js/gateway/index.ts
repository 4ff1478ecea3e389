// The gateway as a Worker. Rust makes every decision; this side waits for I/O and moves bytes.

import { serveConsole } from "./console.ts";
import { type Env, type InboxCall, isolateFor, type Plan } from "./isolate.ts";
import { receive } from "./receive.ts";
import { respond } from "./respond.ts";

export { Inbox } from "./inbox.ts";

export default {
  async fetch(request, env, context) {
    const isolate = isolateFor(env);
    const { edge } = isolate;
    const plan: Plan = JSON.parse(edge.open(request.method, request.url, request.headers));
    const reply = (json: string) => respond(JSON.parse(json), isolate, context);

    if ("receive" in plan) return reply(await receive(request, plan.receive, isolate, context));
    if ("reply" in plan) return respond(plan.reply, isolate, context);
    if ("console" in plan) return serveConsole(plan.console.path);
    if ("forward" in plan) {
      const { route, frame } = plan.forward;
      return (await isolate.call(route, new Uint8Array(frame), (response) => response)) ?? reply(edge.unavailable());
    }
    const replies = await survey(plan.survey.calls, env);
    return reply(edge.summarise(JSON.stringify(plan.survey.survey), JSON.stringify(replies)));
  },

  /** The watchdog. An Inbox checks its alarm on every call. */
  async scheduled(_event, env) {
    await survey(JSON.parse(isolateFor(env).edge.statusCalls()), env);
  },
} satisfies ExportedHandler<Env>;

function survey(calls: InboxCall[], env: Env): Promise<(string | undefined)[]> {
  return Promise.all(calls.map(({ route, frame }) => isolateFor(env).ask(route, new Uint8Array(frame))));
}
