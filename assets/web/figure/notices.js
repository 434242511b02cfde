// @ts-check
// One figure's notices: invalid input, remarks on a result, and the connection error.

import { el, iconButton, prose } from "../util/dom.js";

/** @typedef {{label: string, onclick: () => void}} NoticeAction */

const MIN_DISPLAY_MS = 8000;

/** @type {(action?: NoticeAction, onbefore?: () => void) => Node | undefined} */
const createButton = (action, onbefore) =>
  action && el("button.action", { type: "button", onclick: () => [onbefore?.(), action.onclick()] }, action.label);

export class Notices {
  /** By text. */
  #displayed = /** @type {Map<string, {node: HTMLElement, time: number, isPinned: boolean}>} */ (new Map());

  /** @param {import("./render_context.js").RenderContext} context */
  constructor(context) {
    this.context = context;
  }

  /**
   * @param {string} text
   * @param {{isPinned?: boolean, action?: NoticeAction}} options
   */
  showNotice(text, { isPinned = false, action } = {}) {
    if (this.#displayed.has(text)) return;
    const dismiss = iconButton("close", "Dismiss", () => (isPinned ? node.remove() : this.#removeNotice(text)));
    const button = createButton(action, () => this.#removeNotice(text));
    const node = el("div.notice", { role: "alert" }, el("span", {}, prose(text)), button, dismiss);
    this.#displayed.set(text, { node, time: performance.now(), isPinned });
    this.context.getElement(isPinned ? "standing" : "notices").append(node);
  }

  /**
   * A result's notices are pinned above the figure for as long as each new result repeats them.
   * @param {string[]} texts
   */
  setPinnedNotices(texts) {
    for (const [text, { isPinned }] of this.#displayed) if (isPinned && !texts.includes(text)) this.#removeNotice(text);
    for (const text of texts) this.showNotice(text, { isPinned: true });
  }

  removeExpired() {
    for (const [text, { isPinned, time }] of this.#displayed) {
      if (!isPinned && performance.now() - time > MIN_DISPLAY_MS) this.#removeNotice(text);
    }
  }

  /**
   * @param {string | null} text  Null removes the error.
   * @param {NoticeAction} [action]
   */
  showConnectionError(text, action) {
    this.context.getElement("trouble")?.remove();
    if (!text) return;
    const dismiss = action && iconButton("close", "Dismiss", () => this.showConnectionError(null));
    const node = el(
      "div.notice",
      { id: "trouble", role: "status" },
      el("span", {}, text),
      createButton(action),
      dismiss,
    );
    this.context.getElement("notices").prepend(node);
  }

  /** @param {string} text */
  #removeNotice(text) {
    this.#displayed.get(text)?.node.remove();
    this.#displayed.delete(text);
  }
}
