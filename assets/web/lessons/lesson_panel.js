// @ts-check
// The side panel that renders a lesson, and keeps the address bar in step with it.

import { currentLink, pageKeys, pushAddress, withKeys, writeAddress } from "../page/address.js";
import { pageContext } from "../page/context.js";
import { linkBeforeLesson } from "../storage/slots.js";
import { el, icon, iconButton, prose } from "../util/dom.js";
import { parseLink } from "../util/links.js";
import { fetchLesson, fetchLessonList, findNextChapter } from "./library.js";
import { showLessonList } from "./list.js";
import { renderParagraphs } from "./paragraphs.js";
import { renderChoices, renderExplanation } from "./story.js";

/** @import {LessonController, Stage} from "./lesson_controller.js" */

const keys = /** @type {Record<string, any>} */ (pageKeys);

/** @param {string} link */
const getTabSettings = (link) => new Map([...parseLink(link)].filter(([key]) => !key.includes(".")));

export class LessonPanel {
  node = pageContext.getElement("lesson");
  #resetButton = el("button.action.way-back", { type: "button", hidden: true });

  /**
   * @param {any} page
   * @param {LessonController} lessons
   */
  constructor(page, lessons) {
    this.page = page;
    this.lessons = lessons;
    this.#resetButton.onclick = () => lessons.loadLink(lessons.link);
    lessons.addEventListener("open", (event) => this.#handleOpen(/** @type {CustomEvent} */ (event).detail));
    lessons.addEventListener(
      "close",
      (event) => /** @type {CustomEvent} */ (event).detail.offersUndo && this.#offerUndo(),
    );
    lessons.addEventListener("change", () => this.#renderPanel());
    pageContext.getElement("lessons").onclick = () => showLessonList((...position) => this.startLesson(...position));
    if (keys.lesson && keys.embed !== "1") this.resumeFromAddress();
  }

  /**
   * Without an `id`, as after a clicker's press, this starts the lecturer's own lesson or else the shipped lecture.
   * @param {string} [id]
   * @param {Stage} [stage]
   */
  async startLesson(id, index = 0, stage = null) {
    const fallback = (await fetchLessonList()).find((item) => item.part === "Your lessons" || item.id === "lecture");
    const lesson = await fetchLesson(id ?? fallback?.id ?? "tour");
    if (!lesson) return;
    this.lessons.openScene(lesson, Math.min(index, lesson.scenes.length - 1), stage);
    if (!index && !stage) this.lessons.emitEvent("restart");
  }

  /** Opens the scene that the address names. An address with its own settings keeps them. */
  async resumeFromAddress() {
    const { lessons } = this;
    if (!keys.lesson) return lessons.closeLesson({ offersUndo: false });
    const hasSettings = new URLSearchParams(location.search).has("tab");
    const lesson = await fetchLesson(keys.lesson);
    if (!lesson) {
      return this.page.host.showNotice(
        `This link names the lesson “${keys.lesson}”, which this lab does not have. Lessons lists those that it has.`,
      );
    }
    const index = Number(keys.scene ?? 1) - 1;
    if (!lesson.scenes[index]) {
      this.page.host.showNotice(
        `This link names scene “${keys.scene}”, but the lesson has scenes 1 to ${lesson.scenes.length}. You are seeing the first.`,
      );
    }
    lessons.selectScene(lesson, lesson.scenes[index] ? index : 0, keys.reached ?? null);
    if (!hasSettings) lessons.loadLink(lessons.link);
    if (!hasSettings && !lessons.index && !lessons.hasRun) lessons.emitEvent("restart");
    lessons.notifyChange();
  }

  #updatePageKeys() {
    const { lesson, index, stage } = this.lessons;
    Object.assign(keys, { lesson: lesson?.id ?? null, scene: lesson && index + 1, reached: stage });
  }

  /** @param {{wasClosed: boolean, isSameScene: boolean}} detail */
  #handleOpen({ wasClosed, isSameScene }) {
    if (wasClosed) linkBeforeLesson.set(withKeys({}, currentLink()));
    this.#updatePageKeys();
    if (!isSameScene) pushAddress(this.lessons.link);
    scrollTo(0, 0);
  }

  /** The last scene's figure stays open, and Undo restores the settings from before the lesson. */
  #offerUndo() {
    const link = linkBeforeLesson.get();
    linkBeforeLesson.set(null);
    if ([...parseLink(link).keys()].every((key) => /^(v|tab|(\w+\.)?view)$/.test(key))) return;
    pageContext.undoStack.offerUndo("The lesson has changed the settings that you had before it.", () =>
      this.page.undoLoss([{ type: "link", link, scope: "all" }]),
    );
  }

  /** Shows the reset button if the figure's settings differ from the scene's. */
  updateResetButton() {
    const { figure, session, viewLink } = this.page;
    if (!(this.lessons.lesson && figure) || session.isNavigationPending) return;
    const [expected, actual] = [this.lessons.link, viewLink].map(getTabSettings);
    /** @param {string} key */
    const isEqual = (key) => key === "g" || expected.get(key) === actual.get(key);
    const isSameView = ["tab", "view"].every(isEqual);
    this.#resetButton.hidden = [...expected.keys(), ...actual.keys()].every(isEqual);
    this.#resetButton.textContent = isSameView ? "Reset the figure" : "Back to this scene’s figure";
    this.#resetButton.classList.toggle("away", !isSameView);
    pageContext.root.classList.toggle("in-scene", isSameView && figure.view.chosen);
  }

  /** @param {string} text */
  #selectAnswer(text) {
    this.lessons.recordAnswer(text);
    for (const [index, button] of [...this.node.querySelectorAll(".answers > li > button")].entries()) {
      button.ariaPressed = String(this.lessons.scene.choices[index].text === text);
    }
  }

  #renderStory() {
    const { scene, isRevealed, answer } = this.lessons;
    const { title, question, experiment } = scene.prose;
    /** @param {string} text */
    const renderText = (text) => renderParagraphs(text, scene.moves, (values) => this.page.setValues(values));
    /** @param {Record<string, unknown>} values */
    const tryExperiment = (values) => {
      this.page.setValues(values);
      this.lessons.markExperimentTried();
    };
    /** @type {(name: string, heading: string, ...content: unknown[]) => HTMLElement} */
    const renderSection = (name, heading, ...content) =>
      el(`section.${name}`, {}, heading && el("h3", {}, heading), ...content);
    const choices = renderChoices(scene, { answer, isRevealed, renderText, onselect: this.#selectAnswer.bind(this) });
    const explanation = renderExplanation(scene, renderText);
    const instructions = experiment && !isRevealed && renderParagraphs(experiment, scene.moves, tryExperiment);
    return el(
      "div.story",
      { tabindex: 0, role: "group", "aria-label": "Scene", "aria-live": "polite" },
      el("h2", {}, prose(title)),
      question && renderSection("question", "", renderText(question), choices),
      instructions && renderSection("experiment", "Experiment", instructions),
      isRevealed && explanation.flat().some(Boolean) && renderSection("explanation", "Why", explanation),
    );
  }

  #renderPanel() {
    const { lessons, node } = this;
    const { lesson, index, scene, stage } = lessons;
    this.#updatePageKeys();
    writeAddress();
    node.hidden = !lesson;
    if (!lesson) return pageContext.root.classList.remove("in-scene");
    const scrollTop = node.dataset.scene === scene.id && lessons.hasRun ? node.querySelector(".story")?.scrollTop : 0;
    const hadFocus = node.contains(document.activeElement);
    const onclick = (/** @type {MouseEvent} */ event) => event.detail > 1 || lessons.advanceLesson(); // one step per double click
    const forward = el(
      "button.action.primary",
      { type: "button", id: "forward", onclick },
      lessons.nextAction,
      icon("right"),
    );
    const skip = iconButton("step", "Skip to the next scene", () => lessons.openScene(lesson, index + 1));
    const back = iconButton("left", "Back", () => lessons.goBack());
    const buttons = el("div.buttons", {}, back, forward, !lessons.isLastScene && skip);
    const story = this.#renderStory();
    const position = el("span.note", {}, `${lesson.title} · ${index + 1} of ${lesson.scenes.length}`);
    const close = iconButton("close", "Leave the lesson", () => lessons.closeLesson());
    node.replaceChildren(el("div.sheet-head", {}, position, this.#resetButton, close), story, buttons);
    Object.assign(node.dataset, { scene: scene.id, reached: stage ?? "start" });
    const answer = story.querySelector(".answers > li:is(.right, :has([aria-pressed=true])), .explanation");
    story.scrollTop = lessons.isRevealed && answer ? answer.offsetTop - 4 : (scrollTop ?? 0);
    if (hadFocus) forward.focus({ preventScroll: true });
    if (lessons.nextAction === "Finish") this.#offerNextChapter(buttons);
    lessons.store.updateProgress((progress) => {
      progress.place = { lesson: lesson.id, scene: index, reached: stage };
    });
  }

  /** @param {HTMLElement} buttons  The slides remove this element, and so get no link. */
  async #offerNextChapter(buttons) {
    const chapter = await findNextChapter(this.lessons.lesson.id);
    if (!chapter || buttons.parentNode !== this.node) return;
    const onclick = () => this.startLesson(chapter.id);
    buttons.before(el("button.onward", { type: "button", onclick }, `Next chapter: ${chapter.title} →`));
  }
}
