// @ts-check
// Builds the slide that a room's phones receive for a scene. No part of the answer is sent before the reveal.

import { countVotesByChoice } from "./votes.js";

const MAX_TEXT_CHARACTERS = 1500; // per text, so that a whole slide fits the server's size limit

/**
 * @param {import("../lessons/lesson_controller.js").LessonController} lessons
 * @param {import("./votes.js").Poll | undefined} poll
 */
export function buildSlide({ lesson, scene, index, isRevealed, isOutcomeVisible }, poll) {
  if (!lesson) return null;
  /** Replaces each move with its label, since a phone cannot change the lecturer's figure, and truncates `text`. */
  const toPlainText = (/** @type {string} */ text) => {
    const fullText = text.replace(/\[([^\]]+)\]\(([^()\s]*)\)/g, (match, label, query) =>
      Object.hasOwn(scene.moves, query) ? label : match,
    );
    return fullText.length > MAX_TEXT_CHARACTERS ? `${fullText.slice(0, MAX_TEXT_CHARACTERS)}…` : fullText;
  };
  const choices = /** @type {{text: string, right: boolean, why: string}[]} */ (scene.choices);
  const counts = poll ? countVotesByChoice(poll) : [];
  const buildAnswer = () => ({
    choices: choices.map(({ right, why }, choiceIndex) => ({
      right,
      why: toPlainText(why),
      votes: counts[choiceIndex],
    })),
    explanation: toPlainText(scene.prose.explanation),
  });
  return {
    place: toPlainText(`${lesson.title} · ${index + 1} of ${lesson.scenes.length}`),
    title: toPlainText(scene.prose.title),
    question: toPlainText(scene.prose.question),
    choices: choices.map(({ text }) => toPlainText(text)),
    poll: poll?.id ?? null,
    open: Boolean(poll && !poll.closedAt && !isOutcomeVisible),
    answer: isRevealed ? buildAnswer() : null,
  };
}
