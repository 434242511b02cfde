// @ts-check
// The lab's own page: a live figure with the header, the address bar and the browser's copy of the store.

import { createStyleSheet, EmbeddedFigure } from "../figure/embedded_figure.js";
import { reportHeight } from "../figure/figure.js";
import { FigureController } from "../figure/figure_controller.js";
import { isStartView, Navigation } from "../figure/navigation.js";
import { Article } from "../lessons/article.js";
import { fetchLesson } from "../lessons/library.js";
import { forFigures } from "../panes/plot.js";
import { publicUrl } from "../share/share.js";
import { forgetPainting, resumeRoom } from "../simulation/pane.js";
import { readEntryBatches, saveEntries } from "../storage/persistence.js";
import { articlePosition, visitorId } from "../storage/slots.js";
import { currentLink, pageKeys, pushAddress, watchHistory, withKeys, writeAddress } from "./address.js";
import { pageContext } from "./context.js";
import { Shell } from "./shell.js";

/** @import {Message, Reply} from "../transport/protocol.js" */

export class PageController extends FigureController {
  visitorId = visitorId();
  navigation = new Navigation(this);
  /** The blobs that the last Undo overwrote. Undoing the loss that the session then reports restores them. */
  #overwrittenBlobs = /** @type {Record<string, string>} */ ({});
  #embeddedStyleSheet = /** @type {Promise<CSSStyleSheet> | null} */ (null);

  /**
   * @param {(controller: FigureController) => any} createSession  Also called for each figure of an article.
   * @param {{connectFrames?: () => unknown, hasRooms?: boolean}} capabilities
   */
  constructor(createSession, capabilities = {}) {
    super(pageContext, document.body, { ...capabilities, publicUrl });
    Object.assign(window, { GibbsLab: { ...forFigures, page: this } });
    this.session = createSession(this);
    this.shell = new Shell(this);
    this.article = new Article(pageContext.getElement("article"), {
      loadFigureFactory: async () => {
        const styleSheet = await this.#loadEmbeddedStyleSheet();
        return (container, options) => {
          const figure = new EmbeddedFigure(container, { ...options, styleSheet, createSession });
          figure.session.open();
          return figure;
        };
      },
      openTab: (tab) => this.sendMessage({ type: "open", tab }),
    });
    watchHistory((/** @type {boolean} */ isSingleTab) => {
      this.openLink(currentLink(), isSingleTab ? "tab" : "all");
      this.shell.lessonPanel.resumeFromAddress();
    });
    // The browser would restore the scroll position before the article has been built.
    history.scrollRestoration = "manual";
    addEventListener("pagehide", () => this.#saveArticlePosition());
    const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
    if (navigation?.type === "navigate") articlePosition.set(null);
    addEventListener("beforeunload", (event) => this.taskCount && event.preventDefault());
    addEventListener("storagefailure", (event) => {
      const { detail } = /** @type {CustomEvent} */ (event);
      this.host.showNotice(`This browser’s storage is full or switched off, so a reload would lose ${detail}.`);
    });
    if (pageKeys.embed === "1") reportHeight();
    window.frameElement?.dispatchEvent(new Event("gibbslab:page")); // for Share's preview
  }

  #loadEmbeddedStyleSheet() {
    this.#embeddedStyleSheet ??= fetch(String(pageContext.root.dataset.embeddedStyles)).then(
      async (response) => createStyleSheet(await response.text()),
      (error) => {
        this.#embeddedStyleSheet = null;
        throw error;
      },
    );
    return this.#embeddedStyleSheet;
  }

  get currentLink() {
    return currentLink();
  }

  /** @returns {Message[]} */
  getInitialMessages() {
    return pageKeys.lesson ? [...super.getInitialMessages(), { type: "resume" }] : super.getInitialMessages();
  }

  /**
   * @param {string} link
   * @param {"all" | "tab" | "scene"} scope  All tabs, the link's own tab, or a scene, which restarts simulations.
   */
  openLink(link, scope) {
    this.sendMessage({ type: "link", link, scope });
  }

  /**
   * Sends store entries to the session.
   * @param {Record<string, string>} [blobs]  By default, all of this browser tab's.
   */
  async restoreEntries(blobs) {
    for await (const { batch, fraction } of readEntryBatches(blobs)) {
      this.showProgress(fraction, "Restoring your data…");
      await this.session.sendRequest("restore", batch);
    }
  }

  /** @param {Reply} reply */
  handleStoreChanges({ entries = {}, erasedPrefixes = [], loss }) {
    if (erasedPrefixes.includes("")) forgetPainting(pageContext);
    if (!Object.keys(entries).length && !erasedPrefixes.length && !loss) return;
    const saving = saveEntries(entries, erasedPrefixes);
    const overwritten = this.#overwrittenBlobs;
    if (loss) {
      this.#overwrittenBlobs = {};
      const undo = async () => this.undoLoss(loss.undo, { ...overwritten, ...(await saving).replaced });
      pageContext.undoStack.offerUndo(loss.text, undo);
    }
    saving.then(({ isPersisted }) => {
      if (isPersisted || !Object.values(entries).some(Boolean)) return;
      this.host.showNotice("This browser cannot store your data, so a reload will lose it.");
    });
  }

  /**
   * Restores store entries, and then the settings that displayed them.
   * @param {Message[]} messages
   * @param {Record<string, string>} blobs
   */
  async undoLoss(messages, blobs = {}) {
    await this.session.waitUntilIdle();
    await this.runTask(async () => {
      this.#overwrittenBlobs = (await saveEntries(blobs)).replaced;
      const replacesEntries = Object.keys(this.#overwrittenBlobs).length > 0;
      await this.restoreEntries(blobs).catch((error) => this.host.showNotice(error.message));
      if (messages.some(({ scope }) => scope === "all")) this.shell.lessons.closeLesson({ offersUndo: false });
      for (const message of messages) this.sendMessage({ ...message, replaces_entries: replacesEntries });
    });
  }

  /** @param {any} view */
  openView(view) {
    this.#saveArticlePosition();
    document.title = `${view.title} · Gibbs Lab`;
    this.navigation.showView(view);
    super.openView(view);
    this.#showArticle(isStartView(view) && pageKeys.embed !== "1");
  }

  /**
   * Start has an article below its figure: the welcome lesson, or the one that the address names.
   * @param {boolean} isStart
   */
  async #showArticle(isStart) {
    if (!isStart) pageKeys.article = null;
    const id = isStart && !pageKeys.lesson && !pageKeys.present ? (pageKeys.article ?? "welcome") : "";
    this.navigation.setStartLayout(isStart);
    pageContext.root.classList.toggle("reading-only", Boolean(id && pageKeys.article));
    if (id === this.article.lessonId) return this.article.remountFigures();
    this.article.lessonId = id;
    if (!id) {
      scrollTo(0, 0);
      return this.article.showLesson(null);
    }
    const lesson = await fetchLesson(id);
    if (!lesson) this.host.showNotice(`There is no lesson here named “${id}”. Lessons lists those that there are.`);
    if (id !== this.article.lessonId) return;
    this.article.showLesson(lesson ?? null);
    await this.figure.stage.drawn(); // the figure above the article then has its final height
    this.article.restorePosition(JSON.parse(articlePosition.get() ?? "null"));
  }

  #saveArticlePosition() {
    if (!this.article.node.hidden) articlePosition.set(JSON.stringify(this.article.getPosition()));
  }

  /** @param {Reply} reply */
  showSettings(reply) {
    super.showSettings(reply);
    const { view, link } = reply;
    if (view) resumeRoom(this.host);
    if (view?.isHistoryStep) pushAddress(link);
    else if (!this.session.isNavigationPending) writeAddress(link);
    this.shell.lessonPanel.updateResetButton();
    pageContext.getElement("source").setAttribute("href", publicUrl + withKeys({}, link));
    this.navigation.showBridges(reply.bridges);
  }
}
