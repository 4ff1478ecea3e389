import type { Isolate, Reply } from "./isolate.ts";

/** Carries out a reply: its log line, its report of rejections, and its answer. */
export function respond({ answer, log, report }: Reply, isolate: Isolate, context: ExecutionContext): Response {
  if (log) console.log(log);
  if (report) {
    const [route, inMs] = report;
    context.waitUntil(scheduler.wait(inMs).then(() => isolate.call(route, isolate.edge.takeReport(route))));
  }
  const { status, headers, body } = answer;
  // workerd reads headers several times faster from an object than from pairs.
  return new Response(body, { status, headers: Object.fromEntries(headers) });
}
