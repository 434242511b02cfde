// @ts-check
// The entry points of the lesson editor. Only this module is in the page's bundle; the rest loads on demand.

import { pageKeys } from "../page/address.js";
import { el } from "../util/dom.js";
import { fetchLesson, fetchLessonList, localLessonLoaders } from "../lessons/library.js";
import { listFooters } from "../lessons/list.js";
import { hasPainting } from "../simulation/pane.js";
import { pageContext } from "../page/context.js";
import { openShare } from "../share/share.js";
import { editorPlace } from "../storage/slots.js";

const showNotice = pageContext.notices.showNotice.bind(pageContext.notices);
const offerUndo = pageContext.undoStack.offerUndo.bind(pageContext.undoStack);
/** The editor is a separate bundle, so the page's stateful objects are injected into it. */
const services = {
  draftId: "_draft",
  positionSlot: editorPlace,
  hasPainting,
  fetchLesson,
  fetchLessonList,
  showNotice,
  offerUndo,
  openShare,
  pageKeys,
};
/** @typedef {typeof services} PageServices */

export class EditorLauncher {
  #editorPromise = /** @type {Promise<any> | null} */ (null);
  #failureCount = 0;

  /** @param {any} page */
  constructor(page) {
    this.page = page;
    localLessonLoaders.set(services.draftId, async () => (await this.#loadEditor())?.fetchPlayableLesson());
    listFooters.push((closeDialog) => {
      /** @type {(label: string, action: () => void) => HTMLElement} */
      const renderButton = (label, action) =>
        el("button.action", { type: "button", onclick: () => [closeDialog(), action()] }, label);
      const buttons = [
        renderButton("Edit my lesson", () => this.openEditor()),
        renderButton("Add this figure to it", () => this.addFigureScene()),
      ];
      return el("div.part", {}, el("h3", {}, "Write your own"), el("div.buttons", {}, buttons));
    });
    if (editorPlace.get() && window === top && pageKeys.embed !== "1")
      this.#loadEditor().then((editor) => editor?.restorePosition());
  }

  async openEditor() {
    (await this.#loadEditor())?.openPanel();
  }

  /** @param {string} [link]  By default, the link of the current figure. */
  async addFigureScene(link) {
    (await this.#loadEditor())?.addFigureScene(link);
  }

  #loadEditor() {
    // A browser caches a failed import, so each attempt uses a distinct URL.
    const moduleUrl = new URL(`${document.documentElement.dataset.editor}#${this.#failureCount}`, location.href).href;
    this.#editorPromise ??= import(moduleUrl).then(
      ({ Editor }) => new Editor(this.page, services),
      () => {
        this.#failureCount += 1;
        this.#editorPromise = null;
        showNotice("The lesson editor could not be fetched. Check your connection, or reload if the lab was updated.");
      },
    );
    return this.#editorPromise;
  }
}
