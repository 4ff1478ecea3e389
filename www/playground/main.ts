import { byId, messageOf } from "../shared/dom.ts";
import { startScenarios } from "./scenarios/view.ts";
import { startSign } from "./sign.ts";
import { startVerify } from "./verify/view.ts";
import { compile } from "./wasm.ts";

/** Gzipped and in base64. Being in the script, it lets the page forbid every fetch. */
declare const PACKED_WASM: string;

async function start(): Promise<void> {
  const packed = new Blob([Uint8Array.from(atob(PACKED_WASM), (c) => c.charCodeAt(0))]);
  const wasm = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
  await compile(wasm);
  const verify = startVerify(wasm);
  startSign((capture) => {
    verify(capture);
    location.hash = "verify";
  });
  await startScenarios();
}

function showView(): void {
  const links = [...document.querySelectorAll<HTMLAnchorElement>("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    byId(`${link.hash.slice(1)}-view`, HTMLElement).hidden = link !== current;
  }
}

function offerOtherTheme(): void {
  const toggle = byId("theme", HTMLButtonElement);
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const isDark = () => (dataset.theme ? dataset.theme === "dark" : system.matches);
  const label = () => toggle.replaceChildren(isDark() ? "Light theme" : "Dark theme");
  toggle.addEventListener("click", () => {
    dataset.theme = isDark() ? "light" : "dark";
    label();
  });
  system.addEventListener("change", label);
  label();
}

// Browsers withhold it from a page served over plain HTTP. The library needs only a unique token.
crypto.randomUUID ??= () => crypto.getRandomValues(new Uint32Array(5)).join("-") as ReturnType<Crypto["randomUUID"]>;

addEventListener("hashchange", showView);
showView();
offerOtherTheme();
start().catch((error) => {
  const notice = byId("broken", HTMLElement);
  notice.textContent = `The playground could not start. It needs a recent browser with WebAssembly. (${messageOf(error)})`;
  notice.hidden = false;
});
