// @ts-check
// Renders the parts of a scene that the panel, the article and the editor share.

import { el, numberText, prose } from "../util/dom.js";
import { renderFormula, renderParagraphs } from "./paragraphs.js";

/** @typedef {(text: string) => Node[]} TextRenderer */

/**
 * Formats a claim's value with the significant digits that its tolerance supports.
 * @param {{value: unknown, tolerance: number}} claim
 */
function formatClaimValue({ value, tolerance }) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return String(value);
  if (!tolerance) return numberText(value, 6);
  if (Math.abs(value) <= tolerance) return "about 0";
  const digits = Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(2 * tolerance)) + 1;
  const rounded = Number(value.toPrecision(Math.min(Math.max(digits, 1), 3)));
  return `${tolerance > Math.abs(value) / 200 ? "about " : ""}${numberText(rounded, 6)}`;
}

/**
 * Renders a question's choices. If `isRevealed`, each shows whether it is correct, and why.
 * @param {any} scene
 * @param {{answer?: string, isRevealed: boolean, onselect?: (text: string) => void, renderText: TextRenderer}} options
 */
export function renderChoices({ choices }, { answer, isRevealed, onselect, renderText }) {
  if (!choices.length) return null;
  /** @type {(choice: any, index: number) => HTMLElement} */
  const renderChoice = ({ text, right, why }, index) => {
    const onclick = () => isRevealed || onselect?.(text);
    const symbol = right ? "✓" : text === answer ? "✗" : "";
    const button = el(
      "button",
      { type: "button", "aria-pressed": text === answer, "aria-disabled": isRevealed, onclick },
      el("b.letter", {}, "ABCDEF"[index]),
      el("span", {}, [...(renderParagraphs(text)[0]?.childNodes ?? [])]),
      isRevealed && el("b.verdict", { "aria-label": right ? "right" : "wrong" }, symbol),
    );
    const reason = isRevealed && why && el("div.why", {}, renderText(why));
    return el(`li${isRevealed && right ? ".right" : ""}`, { "data-choice": index }, button, reason);
  };
  return el("ol.answers", { "aria-label": "Choices" }, choices.map(renderChoice));
}

/**
 * Renders what Reveal shows below the choices.
 * @param {any} scene
 * @param {TextRenderer} renderText
 */
export function renderExplanation({ prose: { explanation, equation, derivation }, claims }, renderText) {
  /** @param {any} claim */
  const renderClaim = (claim) => el("li", {}, prose(claim.says), ": ", el("b", {}, formatClaimValue(claim)));
  return [
    renderText(explanation),
    equation && renderFormula(equation),
    claims.length > 0 && el("ul.claims", { "aria-label": "Results" }, claims.map(renderClaim)),
    derivation && el("details.derivation", {}, el("summary", {}, "Derivation"), renderParagraphs(derivation)),
  ];
}
