// @ts-check
// Adapts a figure to a slide: hides the controls that the scene does not use, and sizes plots for the slide.

import { parseLink } from "../util/links.js";

const INPUT_CONTROL_SELECTOR = ".control:is(.upload, .text, .typed)";
const MAX_PANE_COUNT = 3; // the number that fit at the projector's font size
const MAX_SCROLL_STEPS = 3; // a longer list is meant for browsing, so the forward key does not scroll it

/**
 * Returns the controls that a scene lists, or whose settings its experiment or its moves change.
 * @param {any} scene
 */
function getUsedControls({ link, run, moves }) {
  const [before, after] = [link, run || link].map(parseLink);
  const changedKeys = [...before.keys(), ...after.keys()].filter((key) => before.get(key) !== after.get(key));
  const listedKeys = [before, after].flatMap((keys) => keys.get("controls")?.split(",") ?? []);
  return new Set([...changedKeys, ...listedKeys, ...Object.values(moves).flatMap(Object.keys)]);
}

/**
 * @param {HTMLElement} view
 * @param {any} scene  Null outside a slide, where every control stays visible.
 */
export function markUnusedControls(view, scene) {
  const usedKeys = scene && getUsedControls(scene);
  for (const control of /** @type {NodeListOf<HTMLElement>} */ (view.querySelectorAll(INPUT_CONTROL_SELECTOR))) {
    const key = control.dataset.key ?? "";
    control.classList.toggle(
      "unused",
      Boolean(usedKeys) && !usedKeys.has(key) && !usedKeys.has(key.replace("do:", "")),
    );
  }
}

/** @param {HTMLElement} view */
export const hasManyPanes = (view) =>
  view.querySelectorAll(".pane:not(.is-controls, [hidden])").length > MAX_PANE_COUNT;

/**
 * Returns a list of words, rows or pictures that has content below, and needs at most `MAX_SCROLL_STEPS` scrolls.
 * @param {HTMLElement} view
 */
export function findScrollableList(view) {
  return [...view.querySelectorAll(".scroller, .gallery")].find(({ scrollTop, clientHeight, scrollHeight }) => {
    const remainingHeight = scrollHeight - clientHeight - scrollTop;
    return remainingHeight > 12 && scrollHeight <= (MAX_SCROLL_STEPS + 1) * clientHeight;
  });
}

/**
 * A plot's font size is fixed at construction, so a change of screen size requires a new plot.
 * @param {any} stage
 */
export function recreatePlots(stage) {
  for (const pane of stage?.result ? stage.panes.values() : []) {
    if (pane.spec.kind !== "plot") continue;
    const oldDrawing = pane.drawing;
    oldDrawing.destroy();
    pane.body.replaceChildren();
    pane.drawing = new oldDrawing.constructor(pane.body, pane.spec, oldDrawing.host);
    pane.drawing.show(stage.tables, new Set(Object.keys(stage.tables)), stage.result);
  }
}
