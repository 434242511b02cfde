// @ts-check
// Feedback on the author's input: the preview, the error message under each field, and the check of every scene.

import { counted, el } from "../util/dom.js";
import { getSceneErrors, findTextError } from "./validation.js";
import { renderPreview, scrollToField } from "./preview.js";
import { buildSceneRequest, decodeNumbers, toSceneTable } from "./python_client.js";

/** @typedef {import("./draft.js").Lesson} Lesson */
/** @typedef {(responses: {parsedScene: any, checkResult: any}) => unknown[]} SectionRenderer */

const DEBOUNCE_MS = 350;

export class FeedbackController {
  preview = el("div.story", { tabindex: 0, role: "group", "aria-label": "Preview" });
  warning = el("p.advice", { role: "alert", hidden: true });
  dynamicSections = /** @type {Map<HTMLElement, SectionRenderer>} */ (new Map());
  /** The moves from Python's last response, so that a move does not flicker between button and plain text. */
  #moves = /** @type {Record<string, import("./draft.js").Table>} */ ({});
  #previewJson = "";
  #debounceTimer = 0;
  #latestCheckId = 0;

  /** @param {import("./editor.js").Editor} editor */
  constructor(editor) {
    this.editor = editor;
  }

  scrollToFocusedField() {
    scrollToField(this.preview, this.editor.focusedField);
  }

  /** @type {(lesson: Lesson, index: number) => Promise<any>} */
  async #validateScene(lesson, index) {
    const [parseRequest, checkRequest] = [
      buildSceneRequest("words", lesson, index),
      buildSceneRequest("check", lesson, index),
    ];
    const responses = [await this.editor.pythonClient.sendCachedRequest(parseRequest)];
    this.#renderFeedback();
    responses.push(await this.editor.pythonClient.sendCachedRequest(checkRequest));
    this.#renderFeedback();
    return responses.find(({ hasFailed }) => hasFailed);
  }

  async checkAllScenes(statusPrefix = "") {
    const [lesson, checkId] = [structuredClone(this.editor.lesson), ++this.#latestCheckId];
    for (const index of lesson.scenes.keys()) {
      this.editor.showStatus(`${statusPrefix}Checking scene ${index + 1} of ${lesson.scenes.length}…`);
      const failure = await this.#validateScene(lesson, index);
      if (checkId !== this.#latestCheckId || lesson.key !== this.editor.lesson.key) return;
      if (failure) return this.editor.showStatus(statusPrefix + failure.mistake);
    }
    const invalidScenes = lesson.scenes.flatMap((_, i) =>
      Object.keys(getSceneErrors(this.editor.pythonClient, lesson, i)).length ? i + 1 : [],
    );
    const errorSummary = `There is a mistake in scene${invalidScenes.length > 1 ? "s" : ""} ${invalidScenes.join(", ")}.`;
    this.editor.showStatus(statusPrefix + (invalidScenes.length ? errorSummary : "The check found no mistakes."));
  }

  /**
   * Returns an element of the form that `renderContent` fills again after each response from Python.
   * @param {SectionRenderer} renderContent
   */
  createDynamicSection(renderContent) {
    const node = el("div.following");
    this.dynamicSections.set(node, renderContent);
    return node;
  }

  /** Renders cached results immediately, and requests the rest from Python after `DEBOUNCE_MS` without input. */
  refreshFeedback() {
    this.#renderFeedback();
    clearTimeout(this.#debounceTimer);
    this.#debounceTimer = window.setTimeout(async () => {
      const failure =
        this.editor.scene && (await this.#validateScene(structuredClone(this.editor.lesson), this.editor.sceneIndex));
      if (failure) this.editor.showStatus(failure.mistake);
    }, DEBOUNCE_MS);
  }

  #renderFeedback() {
    const [lesson, index] = [this.editor.lesson, this.editor.sceneIndex];
    /** @type {Record<string, string>} */
    const errors = this.editor.scene
      ? getSceneErrors(this.editor.pythonClient, lesson, index)
      : { summary: findTextError(lesson.head.summary) };
    for (const [sceneIndex, { key }] of this.editor.scene ? [] : lesson.scenes.entries()) {
      const errorCount = Object.keys(getSceneErrors(this.editor.pythonClient, lesson, sceneIndex)).length;
      errors[`scene.${key}`] = errorCount ? counted(errorCount, "mistake") : "";
    }
    for (const errorNode of this.editor.node.querySelectorAll(".mistake")) {
      const message = errors[errorNode.dataset.for] ?? "";
      if (errorNode.textContent !== message) errorNode.textContent = message;
      errorNode.parentNode
        .querySelector(`[aria-describedby="${errorNode.id}"]`)
        ?.setAttribute("aria-invalid", Boolean(message));
      if (message) errorNode.closest("details")?.setAttribute("open", "");
    }
    const { storageError } = this.editor.draft;
    const warning = storageError && `${storageError} Save it as a file.`;
    if (this.warning.textContent !== warning) Object.assign(this.warning, { textContent: warning, hidden: !warning });
    if (this.editor.scene) this.#renderSceneFeedback(lesson, index);
  }

  /** @type {(lesson: Lesson, index: number) => void} */
  #renderSceneFeedback(lesson, index) {
    const parsedScene = this.editor.pythonClient
      .getCachedResponse(buildSceneRequest("words", lesson, index))
      ?.lesson?.scenes.at(-1);
    const checkResult = this.editor.pythonClient.getCachedResponse(buildSceneRequest("check", lesson, index));
    for (const [node, renderContent] of this.dynamicSections) {
      const content = el("div", {}, renderContent({ parsedScene, checkResult }));
      if (content.textContent !== node.textContent) node.replaceChildren(...content.childNodes);
    }
    if (parsedScene) this.#moves = decodeNumbers(parsedScene.moves);
    const { table } = this.editor.scene;
    const previewTable = table.use && parsedScene ? toSceneTable(parsedScene) : table;
    const previewJson = JSON.stringify([previewTable, this.#moves]);
    if (this.#previewJson === previewJson) return;
    this.#previewJson = previewJson;
    this.preview.replaceChildren(
      renderPreview(previewTable, this.#moves, (values) => this.editor.page.setValues(values)),
    );
    this.scrollToFocusedField();
  }
}
