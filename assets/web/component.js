// @ts-check
// Entry point: renders the Panel component in a notebook or in a user's own Panel app.

import { createStyleSheet, EmbeddedFigure } from "./figure/embedded_figure.js";
import { isStartView, Navigation } from "./figure/navigation.js";
import { renderPng } from "./figure/snapshots.js";
import { PanelTransport } from "./transport/panel_transport.js";
import { SessionClient } from "./transport/session_client.js";
import { el } from "./util/dom.js";

/** @import {Reply} from "./transport/protocol.js" */
/** @typedef {(listener: (text: string) => void) => void} AddTextListener  Subscribes to the packets from Python. */

const SNAPSHOT_DELAY_MS = 1500;
// @ts-expect-error app/rendering/web_assets.py defines it before this bundle.
const { fontFaces, css } = STYLES;
const styleSheet = createStyleSheet(css);
document.adoptedStyleSheets.push(createStyleSheet(fontFaces)); // a shadow root cannot declare fonts

class PanelFigure extends EmbeddedFigure {
  #snapshotTimer = 0;
  /** Hides the notebook's saved picture while the figure is live. */
  #hidingSheet = createStyleSheet("");

  /**
   * @param {HTMLElement} container
   * @param {any} model
   * @param {AddTextListener} addTextListener
   */
  constructor(container, model, addTextListener) {
    const transport = new PanelTransport(model);
    addTextListener((text) => transport.receiveText(text));
    super(container, { styleSheet, theme: model.theme, createSession: (self) => new SessionClient(self, transport) });
    this.pictureClass = model.picture_class;
    if (this.pictureClass) document.adoptedStyleSheets.push(this.#hidingSheet);
    if (model.tabs.length) this.navigation = this.#createNavigation(model.tabs);
    blockNotebookShortcuts(container);
  }

  /** @param {[string, string][]} tabs */
  #createNavigation(tabs) {
    const buttons = tabs.map(([id, title]) =>
      el("button", { type: "button", role: "tab", id: `tab-${id}`, "data-tab": id, "aria-controls": "view" }, title),
    );
    this.context.root.classList.add("whole-lab");
    this.context.root.prepend(el("header", {}, el("div", { role: "tablist", "aria-label": "Subjects" }, buttons)));
    this.context.getElement("view").role = "tabpanel";
    return new Navigation(this);
  }

  /** Python owns the state, so a new session needs no link. */
  getInitialMessages() {
    return super.getInitialMessages().filter(({ type }) => type !== "link");
  }

  /** @param {any} view */
  openView(view) {
    this.navigation?.showView(view);
    super.openView(view);
    this.navigation?.setStartLayout(isStartView(view));
    if (this.pictureClass) this.#hidingSheet.replaceSync(`.${this.pictureClass} { display: none !important }`);
  }

  /** @param {Reply} reply */
  handleReply(reply) {
    super.handleReply(reply);
    if (reply.values) this.navigation?.showBridges(reply.bridges);
    if (!(this.pictureClass && reply.result) || (this.#snapshotTimer && this.figure.view.refresh)) return;
    clearTimeout(this.#snapshotTimer);
    this.#snapshotTimer = window.setTimeout(() => this.#sendSnapshot(), SNAPSHOT_DELAY_MS);
  }

  /** Sends a PNG of the panes, which the notebook saves in the cell's output. */
  async #sendSnapshot() {
    this.#snapshotTimer = 0;
    if (!this.isVisible || !this.figure) return;
    const origin = this.figure.stage.node.parentNode.getBoundingClientRect();
    const canvas = Object.assign(document.createElement("canvas"), { width: origin.width, height: origin.height });
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.fillStyle = getComputedStyle(this.context.root).backgroundColor;
    context.fillRect(0, 0, canvas.width, canvas.height);
    for (const pane of this.figure.stage.panes.values()) {
      if (!pane.drawing.snapshot || !pane.node.offsetParent) continue;
      const { left, top, width, height } = pane.node.getBoundingClientRect();
      const image = await createImageBitmap(/** @type {Blob} */ (await renderPng(pane)));
      const scale = Math.min(width / image.width, height / image.height);
      context.drawImage(image, left - origin.left, top - origin.top, scale * image.width, scale * image.height);
    }
    this.session.transport.sendPacket(this.session.channel, "picture", canvas.toDataURL().split(",")[1]);
  }

  destroy() {
    super.destroy();
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => sheet !== this.#hidingSheet);
  }
}

/**
 * JupyterLab would interpret keys that are typed in the figure as its own commands.
 * @param {HTMLElement} container
 */
function blockNotebookShortcuts(container) {
  container.addEventListener("focusin", (event) => {
    const outer = event.composedPath().find((node) => node instanceof Element && node.getRootNode() === document);
    if (outer instanceof HTMLElement) outer.dataset.lmSuppressShortcuts = "true";
  });
  container.addEventListener("beforeinput", (event) => event.stopPropagation()); // it would cancel Enter
}

/** @type {(container: HTMLElement, model: any, addTextListener: AddTextListener) => PanelFigure} */
export function mountComponent(container, model, addTextListener) {
  const figure = new PanelFigure(container, model, addTextListener);
  figure.session.open();
  return figure;
}
