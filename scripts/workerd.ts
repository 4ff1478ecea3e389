// Runs a Worker on plain workerd, with its objects on disk, for tests and benchmarks.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, relative } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";

export interface WorkerOptions {
  /** Holds the configuration, the log and the objects. Starting again on it keeps the objects. */
  folder: string;
  /** Files by module name. The first is the entry. */
  modules: Record<string, string>;
  /** Text becomes a secret, and anything else a JSON var. */
  env: Record<string, unknown>;
  /** Service bindings, each to a server at a loopback address. */
  services?: Record<string, string>;
  port?: number;
  compatibilityDate?: string;
  /** Opens V8's inspector on loopback, and exposes `gc`. */
  inspect?: boolean;
}

export interface RunningWorker {
  url: string;
  port: number;
  inspectorPort: number | undefined;
  logFile: string;
  /** Sends SIGKILL, so nothing is flushed. */
  kill(): Promise<void>;
}

export const GATEWAY_MODULES = {
  "gateway.js": "dist/gateway/index.js",
  "varco_gateway.wasm": "dist/gateway/varco_gateway.wasm",
};

export async function startWorkerd(options: WorkerOptions): Promise<RunningWorker> {
  const { folder, inspect } = options;
  mkdirSync(join(folder, "objects"), { recursive: true });
  writeFileSync(join(folder, "config.capnp"), configuration(options));
  const logFile = join(folder, "log");
  const log = openSync(logFile, "a");
  const inspector = inspect ? ["--inspector-addr=127.0.0.1:0"] : [];
  const child = spawn(WORKERD, ["serve", "config.capnp", "--control-fd=3", ...inspector], {
    cwd: folder,
    stdio: ["ignore", log, log, "pipe"],
  });
  closeSync(log);
  const exited = once(child, "exit");
  const killNow = () => child.kill("SIGKILL");
  process.on("exit", killNow);

  let inspectorPort: number | undefined;
  const port = await new Promise<number>((resolve, reject) => {
    createInterface(child.stdio[3] as Readable).on("line", (line) => {
      const { event, port } = JSON.parse(line);
      if (event === "listen-inspector") inspectorPort = port;
      if (event === "listen") resolve(port);
    });
    exited.then(() => reject(new Error(`workerd did not start:\n${readFileSync(logFile, "utf8").slice(-2000)}`)));
  });
  const kill = async () => {
    process.off("exit", killNow);
    killNow();
    await exited;
  };
  return { url: `http://127.0.0.1:${port}`, port, inspectorPort, logFile, kill };
}

function configuration(options: WorkerOptions): string {
  const { folder, modules, env, services = {}, port = 0, compatibilityDate, inspect } = options;
  const quote = JSON.stringify;
  const moduleList = Object.entries(modules).map(
    ([name, file]) =>
      `(name = ${quote(name)}, ${name.endsWith(".wasm") ? "wasm" : "esModule"} = embed ${quote(relative(folder, file))})`,
  );
  const vars = Object.entries(env).filter(([, value]) => value !== undefined);
  const bindings = [
    '(name = "INBOX", durableObjectNamespace = "Inbox")',
    ...vars.map(([name, value]) =>
      typeof value === "string"
        ? `(name = ${quote(name)}, text = ${quote(value)})`
        : `(name = ${quote(name)}, json = ${quote(quote(value))})`,
    ),
    ...Object.keys(services).map((name) => `(name = ${quote(name)}, service = ${quote(name)})`),
  ];
  const externals = Object.entries(services).map(
    ([name, address]) => `(name = ${quote(name)}, external = (address = ${quote(address)}, http = ())),`,
  );
  return `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  v8Flags = ${quote(inspect ? ["--expose-gc", "--no-concurrent-array-buffer-sweeping"] : [])},
  sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "main")],
  services = [
    ${externals.join("\n")}
    (name = "disk", disk = (path = "objects", writable = true)),
    (name = "internet", network = (allow = ["local"])),
    (name = "main", worker = (
      compatibilityDate = ${quote(compatibilityDate ?? DEPLOYED_DATE)},
      modules = [${moduleList.join(", ")}],
      bindings = [${bindings.join(", ")}],
      durableObjectNamespaces = [(className = "Inbox", uniqueKey = "inbox", enableSql = true)],
      durableObjectStorage = (localDisk = "disk"),
    )),
  ],
);
`;
}

const require = createRequire(import.meta.url);
/** The runtime that wrangler itself would use. */
const WORKERD: string = createRequire(require.resolve("wrangler"))("workerd").default;
const DEPLOYED_DATE = /compatibility_date = "(.+)"/.exec(readFileSync("wrangler.toml", "utf8"))?.[1];
