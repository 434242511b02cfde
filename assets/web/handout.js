// @ts-check
// Entry point: a lesson exported as one file. It is an article with recorded figures, and prints as a handout.

import { createStyleSheet, EmbeddedFigure } from "./figure/embedded_figure.js";
import { Article } from "./lessons/article.js";
import { renderParagraphs } from "./lessons/paragraphs.js";
import { renderChoices, renderExplanation } from "./lessons/story.js";
import { pageContext } from "./page/context.js";
import { createInlineRecording } from "./transport/archive.js";
import { ReplayTransport } from "./transport/replay_transport.js";
import { decode } from "./transport/serialization.js";
import { el, prose } from "./util/dom.js";

// @ts-expect-error app/rendering/web_assets.py defines it before this bundle.
const styleSheet = createStyleSheet(STYLES.css);
const lesson = decode(pageContext.getElement("scenes").textContent);
/** @type {{link?: string, move?: object, archive: string}[][]} */
const recordingsByScene = decode(pageContext.getElement("recordings").textContent);

/**
 * @param {EmbeddedFigure} figure
 * @param {number} sceneIndex
 */
function createReplay(figure, sceneIndex) {
  const recordings = recordingsByScene[sceneIndex].map((item) => ({ ...item, ...createInlineRecording(item.archive) }));
  /** @param {object} values */
  const loadMove = (values) => recordings.find(({ move }) => JSON.stringify(move) === JSON.stringify(values));
  return new ReplayTransport(
    (reply) => [figure.handleReply(reply), figure.updateBusyState()],
    (link) => {
      const recording = recordings.find((item) => item.link === link);
      return recording && { ...recording, loadMove: (values) => loadMove(values)?.loadInitial() };
    },
  );
}

/** @param {string} text */
const renderPlainText = (text) => renderParagraphs(text.replace(/\[([^\]]+)\]\(\w+=[^()\s]*\)/g, "$1"));

/**
 * A printout cannot reveal an answer on a click, so the answers are listed at the end.
 * @param {any} scene
 */
function renderSolution(scene) {
  const { title, experiment } = scene.prose;
  const choices = renderChoices(scene, { isRevealed: true, renderText: renderPlainText });
  const explanation = renderExplanation(scene, renderPlainText);
  return el("section", {}, el("h3", {}, prose(title)), choices, renderPlainText(experiment), explanation);
}

const article = new Article(pageContext.getElement("article"), {
  isEager: true,
  async loadFigureFactory() {
    return (container, options, sceneIndex) => {
      /** @param {EmbeddedFigure} self */
      const createSession = (self) => createReplay(self, sceneIndex);
      const figure = new EmbeddedFigure(container, { ...options, styleSheet, live: false, createSession });
      figure.sendMessage({ type: "link", link: options.link });
      return figure;
    };
  },
});
article.showLesson(lesson);
const questions = lesson.scenes.filter((/** @type {any} */ scene) => scene.choices.length);
if (questions.length)
  pageContext.getElement("solutions").append(el("h2", {}, "Answers"), ...questions.map(renderSolution));
