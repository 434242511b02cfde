// @ts-check
// A figure inside another page: a notebook, an article, a blog or a Panel app. A shadow root isolates its styles.

import { forFigures } from "../panes/plot.js";
import { el } from "../util/dom.js";
import { FigureController } from "./figure_controller.js";
import { RenderContext } from "./render_context.js";

/** @import {Reply} from "../transport/protocol.js" */
/**
 * @typedef {object} EmbedOptions
 * @property {CSSStyleSheet} styleSheet
 * @property {string} theme
 * @property {string} [link]
 * @property {string} [className]
 * @property {boolean} [live]  False if the session is a ReplayTransport.
 * @property {(controller: EmbeddedFigure) => any} createSession
 * @property {(reply: Reply) => void} [onreply]
 * @property {() => void} [onerror]  Called when the connection fails.
 */

const MARKUP = `
<section id="view" aria-busy="true" aria-labelledby="question">
  <div class="heading">
    <h2 id="question">Loading…</h2>
    <span id="status" role="status"></span>
    <div id="views" role="group" aria-label="Views"></div>
    <progress id="progress" aria-label="Computing" hidden></progress>
  </div>
  <div id="standing"></div>
  <div id="scene"></div>
</section>
<div id="notices"></div>`;

/** @param {string} css */
export function createStyleSheet(css) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  return sheet;
}

export class EmbeddedFigure extends FigureController {
  /**
   * The caller then opens `session`.
   * @param {HTMLElement} container  If it has a shadow root, the figure is appended to that.
   * @param {EmbedOptions} options
   */
  constructor(container, options) {
    const host = container.shadowRoot ? container : container.appendChild(document.createElement("div"));
    if (host !== container) {
      container.style.width = "100%";
      host.style.cssText = "all:initial;display:block;container:box/inline-size";
    }
    const scope = host.shadowRoot ?? host.attachShadow({ mode: "open" });
    const root = el("div.gibbslab.embedded.box", { "data-theme": options.theme, hidden: true });
    if (options.className) root.classList.add(options.className);
    root.innerHTML = MARKUP;
    scope.adoptedStyleSheets = [options.styleSheet];
    scope.append(root);
    /** @type {any} */ (globalThis).GibbsLab ??= forFigures;
    super(new RenderContext(root, scope), host, { live: options.live ?? true });
    this.options = options;
    this.viewLink = options.link ?? "";
    this.session = options.createSession(this);
  }

  /** @param {Reply} reply */
  handleReply(reply) {
    if (reply.view) this.context.root.hidden = false;
    super.handleReply(reply);
    this.options.onreply?.(reply);
  }

  /** @type {FigureController["showConnectionError"]} */
  showConnectionError(text, action) {
    if (text) {
      this.context.root.hidden = false;
      this.options.onerror?.();
    }
    super.showConnectionError(text, action);
  }
}
