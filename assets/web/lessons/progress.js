// @ts-check
// A student's answers and position. They are stored in this browser, and shared by its tabs.

import { lessonProgress } from "../storage/slots.js";

/**
 * @typedef {object} Progress  A released format: its field names are stored.
 * @property {Record<string, string>} answers  The text of the choice by scene id, which survives reordering.
 * @property {Record<string, true>} revealed
 * @property {{lesson: string, scene: number, reached: import("./lesson_controller.js").Stage} | null} place
 */

export const progressStore = {
  /** @returns {Progress} */
  readProgress: () => JSON.parse(lessonProgress.get() ?? "null") ?? { answers: {}, revealed: {}, place: null },

  /** @param {(progress: Progress) => void} mutate */
  updateProgress(mutate) {
    const progress = this.readProgress();
    mutate(progress);
    lessonProgress.set(JSON.stringify({ version: 1, ...progress }));
  },
};
