import type { Isolate, Reply } from "./isolate.ts";

/** Carries out a reply: its log line, its report of rejections, and its answer. */
export function respond({ answer, log, report }: Reply, isolate: Isolate, context: ExecutionContext): Response {
  if (log) console.log(log);
  if (report) {
    const [route, inMs] = report;
    context.waitUntil(scheduler.wait(inMs).then(() => isolate.ask(route, isolate.edge.takeReport(route))));
  }
  return new Response(answer.body, answer);
}
