// @ts-check
// Renders a lesson's text as paragraphs. $…$ is inline LaTeX, $$…$$ is display LaTeX,
// and [label](key=value) is a move: a button that changes the figure's settings. Everything else is plain text.

import { el, math, prose } from "../util/dom.js";

/** @typedef {Record<string, unknown>} Values */

const INLINE_MATH_PATTERN = /\$(\S(?:[^$]*?\S)??)\$(?!\d)([.,:;?]?)/;
const MOVE_PATTERN = /(\[[^\]]+\]\(\w+=[^()\s]*\)[.,:;?]?)/;

/** @param {string} latex */
export const renderFormula = (latex) =>
  el("div.display", { tabindex: 0, role: "group", "aria-label": "Equation" }, math(latex));

/** @param {string} text */
function renderInlineMath(text) {
  const parts = text.split(INLINE_MATH_PATTERN);
  return parts.flatMap((part, i) => {
    if (i % 3 === 0) return prose(part);
    // Trailing punctuation is typeset with the formula, so that no line starts with a full stop.
    return i % 3 === 1 ? math(part + (parts[i + 1] && `\\text{${parts[i + 1]}}`)) : [];
  });
}

/**
 * @param {string} text
 * @param {Record<string, Values>} moves  The settings of each validated move, by query.
 * @param {(values: Values) => void} applyMove
 */
export function renderParagraphs(text, moves = {}, applyMove = () => {}) {
  /** @param {string} part */
  const renderSegment = (part) => {
    const [, label, query, punctuation] = part.match(/^\[(.+)\]\((.+)\)(.?)$/s) ?? [];
    if (!Object.hasOwn(moves, query)) return renderInlineMath(part);
    const button = el(
      "button.move",
      { type: "button", onclick: () => applyMove(moves[query]) },
      renderInlineMath(label),
    );
    return el("span.unbroken", {}, button, punctuation);
  };
  const blocks = text.trim().split(/\n\s*\n/);
  return blocks.filter(Boolean).map((block) => {
    const displayMatch = block.match(/^\$\$(.*)\$\$$/s);
    if (displayMatch) return renderFormula(displayMatch[1]);
    return el("p", {}, (Object.keys(moves).length ? block.split(MOVE_PATTERN) : [block]).flatMap(renderSegment));
  });
}
