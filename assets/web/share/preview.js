// @ts-check
// Previews the figure as embedded in a blog: one iframe with one session, updated with the author's selection.

import { el } from "../util/dom.js";
import { getSelectionKeys, replaceLinkKeys } from "./selection.js";

const PREVIEW_WIDTH_PX = 700;

export class Preview {
  height = 700;
  /** True while the author edits the controls or the caption, which a tall figure would have outside the viewport. */
  isScrolledToBottom = false;
  /** The iframe's PageController, or null until it has loaded. */
  page = /** @type {any} */ (null);
  #targetLink;
  #requestedLink;

  /**
   * @param {string} link  Must include `embed=1`.
   * @param {() => void} onresize
   */
  constructor(link, onresize) {
    this.#targetLink = this.#requestedLink = link;
    // Inert, because input in the iframe would not affect the copied text, and it would trap Tab and Escape.
    this.frame = el("iframe", {
      src: link,
      title: "Preview",
      inert: true,
      width: PREVIEW_WIDTH_PX,
      "ongibbslab:page": () => this.#attachToPage(),
    });
    this.node = el("div.preview", { tabindex: 0, role: "group", "aria-label": "Preview" }, el("div", {}, this.frame));
    this.resizeObserver = new ResizeObserver(() =>
      requestAnimationFrame(() => {
        const { body } = this.frame.contentDocument ?? {};
        if (this.page?.figure?.stage.result && body) this.height = body.offsetHeight;
        const scale = Math.min(1, this.node.clientWidth / PREVIEW_WIDTH_PX);
        this.node.style.cssText = `--scale:${scale};--height:${this.height}px`;
        this.#updateScrollPosition();
        onresize();
      }),
    );
    this.resizeObserver.observe(this.node);
  }

  /** The iframe's PageController announces itself before it has a session, and so before any reply. */
  #attachToPage() {
    const { GibbsLab, document: frameDocument } = this.frame.contentWindow;
    const { page } = GibbsLab;
    this.page = page;
    page.handleStoreChanges = () => {}; // the preview reads the visitor's stored data, and must never write it
    // Buffer a new figure's replies until its first result, then cross-fade from the old figure.
    const handleReply = page.handleReply.bind(page);
    const bufferedReplies = /** @type {any[]} */ ([]);
    const flushReplies = () => {
      for (const reply of bufferedReplies.splice(0)) handleReply(reply);
      this.#showCaption();
    };
    page.handleReply = (/** @type {any} */ reply) => {
      bufferedReplies.push(reply);
      if (!(bufferedReplies[0].view && page.figure && frameDocument.startViewTransition)) flushReplies();
      else if ("working" in reply) frameDocument.startViewTransition(flushReplies).ready.catch(() => {});
    };
    this.resizeObserver.observe(frameDocument.body);
    this.showLink(this.#targetLink);
  }

  /** @param {string} link */
  showLink(link) {
    this.#targetLink = link;
    this.#updateScrollPosition();
    if (!this.page) return;
    // A change to only the caption's text needs no new figure.
    const maskCaption = (/** @type {string} */ figureLink) =>
      replaceLinkKeys(figureLink, { caption: getSelectionKeys(figureLink).caption && "…" });
    if (maskCaption(link) !== maskCaption(this.#requestedLink))
      this.page.sendMessage({ type: "link", link }, { replace: true });
    this.#requestedLink = link;
    this.#showCaption();
  }

  #updateScrollPosition() {
    this.node.scrollTop = this.isScrolledToBottom ? this.node.scrollHeight : 0;
  }

  #showCaption() {
    const { caption } = getSelectionKeys(this.#targetLink);
    const captionNode = caption && this.frame.contentDocument?.querySelector(".authored");
    if (captionNode) captionNode.replaceChildren(...this.page.figure.glossary.prose(caption));
  }

  /**
   * Returns the pane `name` of the most recently requested figure, once it has been computed.
   * @param {string} name
   */
  async waitForPane(name) {
    const isReady = () => this.page?.session.isIdle && !this.page.isWorking && this.page.figure?.stage.result;
    for (let attempt = 0; attempt < 600 && this.node.isConnected; attempt++) {
      const pane = isReady() && this.page.figure.stage.panes.get(name);
      await new Promise((resolve) => setTimeout(resolve, pane ? 300 : 100)); // Bokeh paints asynchronously
      if (pane) return pane;
    }
    throw new Error("the preview has not finished drawing it");
  }
}
