// @ts-check
// A lesson as a scrolling article: each scene's text, with its own figure.
// A figure is mounted only while it is near the viewport.

import { pageContext } from "../page/context.js";
import { el, prose } from "../util/dom.js";
import { LessonController } from "./lesson_controller.js";
import { renderFormula, renderParagraphs } from "./paragraphs.js";
import { progressStore } from "./progress.js";
import { renderChoices, renderExplanation } from "./story.js";

/** @import {EmbeddedFigure} from "../figure/embedded_figure.js" */
/** @import {Values} from "../transport/protocol.js" */
/** @typedef {{link: string, theme: string, className: string}} FigureOptions */
/**
 * @typedef {object} ArticleHost
 * @property {() => Promise<(node: HTMLElement, options: FigureOptions, index: number) => EmbeddedFigure>} loadFigureFactory
 * @property {(tab: string) => void} [openTab]
 * @property {boolean} [isEager]  Mounts every figure permanently, so that the page can be printed.
 */

class ArticleStep {
  #figure = /** @type {EmbeddedFigure | null} */ (null);
  /** Settings to send when the figure is mounted. */
  #pendingValues = /** @type {Values} */ ({});
  #lessons = new LessonController(progressStore, (link) => {
    this.link = link;
    this.#figure?.sendMessage({ type: "link", link, scope: "scene" });
  });
  isNearViewport = false;

  /**
   * @param {any} lesson
   * @param {number} index
   * @param {ArticleHost} host
   */
  constructor(lesson, index, host) {
    const scene = lesson.scenes[index];
    const { title, question, explanation, equation } = scene.prose;
    const { answers, revealed } = progressStore.readProgress();
    const isAnswered = scene.choices.length && revealed[scene.id] && answers[scene.id];
    this.#lessons.selectScene(lesson, index, isAnswered ? "answer" : null);
    this.host = host;
    this.link = this.#lessons.link;
    this.container = el("div.box-holder");
    const tab = scene.further && pageContext.getElement(`tab-${scene.further}`);
    const onclick = () => host.openTab?.(scene.further);
    const body = scene.choices.length
      ? this.#renderQuestion()
      : [this.#renderText(explanation), equation && renderFormula(equation), this.#renderExperiment()];
    const further = tab && el("button.onward", { type: "button", onclick }, `More in the ${tab.textContent} tab →`);
    const text = el("div.told", {}, el("h2", {}, prose(title)), this.#renderText(question), body, further);
    this.node = el("section.step", {}, text, this.container);
  }

  /** @param {string} text */
  #renderText(text) {
    return renderParagraphs(text, this.#lessons.scene.moves, (values) => this.#setValues(values));
  }

  #renderExperiment() {
    const { experiment } = this.#lessons.scene.prose;
    return experiment && el("div.try", {}, this.#renderText(experiment));
  }

  /** Selecting a choice runs the experiment and reveals the answer. */
  #renderQuestion() {
    const [node, lessons, renderText] = [el("div.asking"), this.#lessons, this.#renderText.bind(this)];
    /** @param {string} text */
    const onselect = (text) => {
      lessons.recordAnswer(text);
      lessons.setStage("answer");
    };
    const renderContent = () => {
      const { scene, isRevealed } = lessons;
      const choices = renderChoices(scene, {
        answer: isRevealed ? lessons.answer : "",
        isRevealed,
        renderText,
        onselect,
      });
      const solution = isRevealed && [this.#renderExperiment(), renderExplanation(scene, renderText)];
      node.replaceChildren(el("div", {}, choices, solution));
    };
    lessons.addEventListener("change", renderContent);
    renderContent();
    return node;
  }

  async mountFigure() {
    const createFigure = await this.host.loadFigureFactory();
    if (this.#figure || !this.isNearViewport) return;
    const options = { link: this.link, theme: pageContext.theme, className: "told" };
    this.#figure = createFigure(this.container, options, this.#lessons.index);
    this.#setValues(this.#pendingValues);
  }

  /** Preserves the figure's height and settings, including those that the session has not acknowledged. */
  unmountFigure() {
    if (!this.#figure) return;
    this.link = this.#figure.viewLink;
    for (const { type, values } of this.#figure.session.unacknowledged ?? []) {
      if (type === "set") Object.assign(this.#pendingValues, values);
    }
    this.container.style.minHeight = `${this.container.offsetHeight}px`;
    this.#figure.destroy();
    this.#figure = null;
    this.container.replaceChildren();
  }

  /** @param {Values} values */
  #setValues(values) {
    this.#pendingValues = this.#figure ? {} : { ...this.#pendingValues, ...values };
    if (!this.#figure || !Object.keys(values).length) return;
    this.#figure.sendMessage({ type: "set", values });
    this.container.scrollIntoView({ block: "nearest" });
  }
}

export class Article {
  #steps = /** @type {ArticleStep[]} */ ([]);
  #observer = new IntersectionObserver((entries) => entries.forEach(this.#handleIntersection, this), {
    rootMargin: "60px 0px",
  });
  lessonId = "";

  /**
   * @param {HTMLElement} node
   * @param {ArticleHost} host
   */
  constructor(node, host) {
    this.node = node;
    this.host = host;
  }

  /** @param {any} lesson  Null hides the article. */
  showLesson(lesson) {
    this.#observer.disconnect();
    for (const step of this.#steps) step.unmountFigure();
    this.#steps = [...(lesson?.scenes.keys() ?? [])].map((index) => new ArticleStep(lesson, index, this.host));
    const heading =
      lesson && el("div.opening", {}, el("h2", {}, prose(lesson.title)), renderParagraphs(lesson.summary));
    this.node.replaceChildren(heading ?? "", ...this.#steps.map((step) => step.node));
    this.node.hidden = !lesson;
    for (const { container } of this.#steps) {
      if (this.host.isEager) this.#handleIntersection({ target: container, isIntersecting: true });
      else this.#observer.observe(container);
    }
  }

  /** The scroll position, and the heights that it depends on. Returns null at the top of the page. */
  getPosition() {
    const index = this.#steps.findLastIndex(({ node }) => node.getBoundingClientRect().top < innerHeight);
    if (index < 0 || !scrollY) return null;
    const heights = this.#steps.map(({ container }) => container.offsetHeight);
    const { top } = this.#steps[index].node.getBoundingClientRect();
    return { id: this.lessonId, index, top, heights, width: innerWidth };
  }

  /** @param {ReturnType<Article["getPosition"]>} position */
  restorePosition(position) {
    if (position?.id !== this.lessonId || !this.#steps[position.index]) return;
    for (const [index, { container }] of position.width === innerWidth ? this.#steps.entries() : []) {
      container.style.minHeight = `${position.heights[index]}px`;
    }
    scrollBy(0, this.#steps[position.index].node.getBoundingClientRect().top - position.top);
  }

  /** Applies a new theme. */
  remountFigures() {
    for (const step of this.#steps) {
      step.unmountFigure();
      if (step.isNearViewport) step.mountFigure();
    }
  }

  /** @param {{target: Element, isIntersecting: boolean}} entry */
  #handleIntersection({ target, isIntersecting }) {
    const step = this.#steps.find(({ container }) => container === target);
    if (!step) return;
    step.isNearViewport = isIntersecting;
    if (!isIntersecting) return step.unmountFigure();
    step.node.classList.add("reached");
    step.mountFigure();
  }
}
