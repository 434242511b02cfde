// @ts-check
// Renders a room's vote counts, as a bar and a number in each choice.

import { el } from "../util/dom.js";

/**
 * @param {ParentNode} container  Contains the list from `renderChoices`.
 * @param {number[] | null} counts  Null removes the tally.
 */
export function showTally(container, counts) {
  const total = counts?.reduce((sum, count) => sum + count, 0) || 1;
  for (const [index, button] of container.querySelectorAll(".answers > li > button").entries()) {
    const existingTally = button.querySelector(".tally");
    if (!counts) {
      existingTally?.remove();
      continue;
    }
    const tally = /** @type {HTMLElement} */ (existingTally ?? button.appendChild(el("b.tally")));
    tally.textContent = String(counts[index]);
    tally.style.setProperty("--share", String(counts[index] / total));
  }
}
