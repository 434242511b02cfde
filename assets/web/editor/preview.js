// @ts-check
// The preview: a scene's text as the player renders it, with the answer revealed.

import { el, prose } from "../util/dom.js";
import { renderChoices, renderExplanation } from "../lessons/story.js";
import { renderParagraphs } from "../lessons/paragraphs.js";
import { decodeNumbers } from "./python_client.js";

/** @typedef {import("./draft.js").Table} Table */

/**
 * @param {Table} table
 * @param {Record<string, Table>} moves  The settings of each move that Python has parsed.
 * @param {(values: Table) => void} applyMove
 */
export function renderPreview(table, moves, applyMove) {
  const { title = "", question = "", experiment = "", explanation = "", equation, derivation } = table;
  const claims = decodeNumbers(table.claim ?? []).map((/** @type {Table} */ claim) => ({
    says: claim.number,
    ...claim,
  }));
  const scene = { prose: { explanation, equation, derivation }, choices: table.choice ?? [], claims };
  /** @param {string} text */
  const renderText = (text) => renderParagraphs(text, moves, applyMove);
  const explanationNodes = renderExplanation(scene, renderText);
  const choices = renderChoices(scene, { isRevealed: true, renderText });
  for (const button of choices?.querySelectorAll("li > button") ?? []) button.tabIndex = -1;
  const isEmpty = !(question || experiment || choices || explanationNodes.flat().some(Boolean));
  const preview = el(
    "div",
    {},
    el("h2", {}, prose(title)),
    el("section.question", {}, renderText(question), choices),
    experiment && el("section.experiment", {}, el("h3", {}, "Experiment"), renderText(experiment)),
    explanationNodes.flat().some(Boolean) && el("section.explanation", {}, el("h3", {}, "Why"), explanationNodes),
    isEmpty && el("p.note", {}, "Your words appear here as you type."),
  );
  preview.querySelector(".derivation")?.setAttribute("open", "");
  return preview;
}

/**
 * Scrolls `preview`, but none of its ancestors, to the element that displays `field`.
 * @param {HTMLElement} preview
 */
export function scrollToField(preview, field = "") {
  const [name, index] = field.split(".");
  /** @type {Record<string, string>} */
  const selectors = {
    title: "h2",
    choice: `[data-choice="${index}"]`,
    claim: ".claims",
    equation: ".explanation > .display",
  };
  const node = /^\w+$/.test(name) && preview.querySelector(selectors[name] ?? `.${name}`);
  if (!node) return;
  const [nodeRect, previewRect] = [node, preview].map((element) => element.getBoundingClientRect());
  preview.scrollTop += Math.min(nodeRect.top - previewRect.top, Math.max(nodeRect.bottom - previewRect.bottom, 0));
}
