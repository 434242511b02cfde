// @ts-check
// The DOM location and the state of one figure. It is passed as an argument, so several figures share one bundle.

import { Notices } from "./notices.js";
import { UndoStack } from "./undo.js";

export class RenderContext {
  notices = new Notices(this);
  undoStack = new UndoStack(this);
  /** Replacements for the fonts and colours of a plot's document, from the host page's style. */
  styleOverrides = /** @type {Record<string, string>} */ ({});
  /** The state that outlives a view: text drafts, live lattices, and whether More is expanded. */
  drafts = new Map();
  lattices = /** @type {Record<string, any>} */ ({});
  attemptElement = /** @type {HTMLElement | null} */ (null);
  isMoreExpanded = false;

  /**
   * @param {HTMLElement} root  Has the theme and the text size.
   * @param {Document | ShadowRoot} scope  Resolves element ids.
   */
  constructor(root, scope) {
    this.root = root;
    this.scope = scope;
    /** False for a figure that is embedded in another page, which must not use that page's storage. */
    this.usesStorage = scope === document;
  }

  get theme() {
    return this.root.dataset.theme ?? "light";
  }

  /** @param {string} id */
  getElement(id) {
    return /** @type {HTMLElement} */ (this.scope.getElementById(id));
  }
}
