// @ts-check
// The notice that reports removed or replaced work, with a button that restores it.

import { el, iconButton, prose } from "../util/dom.js";

const MIN_DISPLAY_MS = 20_000;

export class UndoStack {
  /** Only the last entry is displayed. */
  #entries = /** @type {{text: string, undo: () => unknown}[]} */ ([]);
  #displayTime = 0;

  /** @param {import("./render_context.js").RenderContext} context */
  constructor(context) {
    this.context = context;
  }

  /** @type {(text: string, undo: () => unknown) => void} */
  offerUndo(text, undo) {
    this.#entries.push({ text, undo });
    this.#renderNotice();
  }

  removeExpired() {
    if (this.#entries.length && performance.now() - this.#displayTime > MIN_DISPLAY_MS) this.#clearEntries();
  }

  #clearEntries() {
    this.#entries = [];
    this.#renderNotice();
  }

  #renderNotice() {
    const previous = this.context.getElement("undo");
    const hadFocus = previous?.contains(this.context.scope.activeElement);
    previous?.remove();
    const entry = this.#entries.at(-1);
    if (!entry) return;
    this.#displayTime = performance.now();
    /** @param {MouseEvent} event */
    const onclick = (event) => {
      if (event.detail > 1) return; // a double click undoes one entry
      this.#entries.pop();
      this.#renderNotice();
      entry.undo();
    };
    const button = el("button.action", { type: "button", onclick }, "Undo");
    const dismiss = iconButton("close", "Dismiss", () => this.#clearEntries());
    const node = el("div.notice", { id: "undo", role: "status" }, el("span", {}, prose(entry.text)), button, dismiss);
    this.context.getElement("notices")?.append(node);
    if (hadFocus) button.focus();
  }
}
