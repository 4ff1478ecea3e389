export function serveConsole(_path: string): Response {
  return new Response(null, { status: 404 });
}
