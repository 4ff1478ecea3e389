// The request's two forms, whole or in parts, and the files that fill them.

import { parseRequest } from "../../../js/diagnose.ts";
import { byId, press } from "../../shared/dom.ts";
import { ExactField, utf8 } from "../exact-field.ts";
import { headerLines } from "../parts.ts";

export class RequestForm {
  #request = new ExactField(byId("request", HTMLTextAreaElement));
  #headers = byId("headers", HTMLTextAreaElement);
  #body = new ExactField(byId("body", HTMLTextAreaElement));
  #inParts = false;

  constructor(onChange: () => void, onUnreadable: (message: string) => void) {
    const open = async (file: File | undefined) => {
      if (!file) return;
      if (file.size > MAX_FILE_BYTES)
        return onUnreadable("The file is far larger than any request that Varco accepts.");
      const bytes = await file.arrayBuffer().catch(() => onUnreadable("The browser could not read that file."));
      if (!bytes) return;
      this.#take(new Uint8Array(bytes));
      onChange();
    };
    const picker = byId("file", HTMLInputElement);
    byId("open", HTMLElement).addEventListener("click", () => picker.click());
    picker.addEventListener("change", async () => {
      await open(picker.files?.[0]);
      picker.value = "";
    });
    onFileDrop(byId("verify-view", HTMLElement), byId("input", HTMLElement), open);

    byId("modes", HTMLElement).addEventListener("click", ({ target }) => {
      if (!(target instanceof HTMLButtonElement) || target.ariaPressed === "true") return;
      if (this.#inParts) this.#join();
      else this.#split();
      onChange();
    });
  }

  read(): { text: Uint8Array; body?: Uint8Array } {
    return this.#inParts ? { text: utf8(this.#headers.value), body: this.#body.bytes } : { text: this.#request.bytes };
  }

  showWhole(request: Uint8Array): void {
    this.#request.bytes = request;
    this.#show(false);
  }

  /** A file that does not start as a request does is the body for the headers already given. */
  #take(file: Uint8Array): void {
    const start = new TextDecoder().decode(file.subarray(0, 200)).trimStart();
    if (!this.#inParts && !/^([[{<]|[\w%.-]+=)/.test(start)) {
      this.showWhole(file);
      return;
    }
    if (!this.#inParts) this.#split();
    this.#body.bytes = file;
  }

  #split(): void {
    try {
      const { url, headers, body } = parseRequest(this.#request.bytes);
      this.#headers.value = (url ? `POST ${url}\n` : "") + headerLines(headers);
      this.#body.bytes = body;
    } catch {
      // The text stays, so that the user can mend it.
      this.#headers.value = new TextDecoder().decode(this.#request.bytes);
      this.#body.bytes = new Uint8Array();
    }
    this.#show(true);
  }

  #join(): void {
    const [head, body] = [utf8(`${this.#headers.value.trim()}\n\n`), this.#body.bytes];
    const whole = new Uint8Array(head.length + body.length);
    whole.set(head);
    whole.set(body, head.length);
    this.showWhole(whole);
  }

  #show(inParts: boolean): void {
    this.#inParts = inParts;
    byId("whole", HTMLElement).hidden = inParts;
    byId("parts", HTMLElement).hidden = !inParts;
    press(byId("modes", HTMLElement), byId(inParts ? "mode-parts" : "mode-whole", HTMLElement));
  }
}

function onFileDrop(area: HTMLElement, highlighted: HTMLElement, take: (file: File | undefined) => void): void {
  for (const type of ["dragover", "dragleave", "drop"] as const) {
    area.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      highlighted.classList.toggle("dropping", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files[0]);
    });
  }
}

/** Only spares the tab's memory. The core has lower limits of its own, and names them. */
const MAX_FILE_BYTES = 32 << 20;
