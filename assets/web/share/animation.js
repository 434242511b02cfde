// @ts-check
// Renders the archive from app/export/animation.py as a GIF, with the page's own panes.

import { createCaption, rasterizeElement } from "../figure/snapshots.js";
import { Stage } from "../figure/stage.js";
import { inflateBytes, readArchive } from "../transport/archive.js";
import { el } from "../util/dom.js";

/** @typedef {{shape: number[], frames: Uint8Array<ArrayBuffer>[], caption: string}} PixelAnimation  Deflated RGB. */
/** @typedef {{figure: {children: {name: string}[]}, labels: string[], caption: string}} SweepAnimation */

/**
 * @param {HTMLElement} container
 * @param {PixelAnimation} animation
 */
async function* renderPixelFrames(container, { shape: [height, width], frames, caption }) {
  container.style.cssText += `;box-sizing:border-box;width:${width}px;padding-top:${height}px`;
  if (caption) container.append(createCaption(caption));
  const background = await rasterizeElement(container, []);
  for (const frame of frames) {
    const rgb = new Uint8Array(await inflateBytes(frame).arrayBuffer());
    const rgba = background.data.slice();
    for (let source = 0, target = 0; source < rgb.length; target++) {
      for (let channel = 0; channel < 3; channel++) rgba[target++] = rgb[source++];
    }
    yield new ImageData(rgba, width);
  }
}

/**
 * @param {HTMLElement} container
 * @param {SweepAnimation} animation
 * @param {{result: any}[]} samples
 * @param {object} host  The interface that a stage offers its panes.
 */
async function* renderSweepFrames(container, { figure, labels, caption }, samples, host) {
  const children = figure.children.map((pane) => ({ ...pane, fit: false, square: false }));
  const names = children.map(({ name }) => name);
  const stage = new Stage({ ...figure, children }, { ...host, live: false }, names);
  const panes = [...stage.panes.values()];
  const [columnCount, rowCount] = [Math.min(panes.length, 3), Math.ceil(panes.length / 3)];
  // Inline styles override the stacked layout of narrow screens, so every frame has one size.
  stage.node.style.cssText = `display:grid;grid-template:repeat(${rowCount},29rem)/repeat(${columnCount},26rem);gap:10px;padding:10px 10px 0`;
  for (const { body } of panes) body.style.cssText = "flex:1;aspect-ratio:auto";
  const label = createCaption("");
  label.style.cssText += ";color:var(--muted);white-space:nowrap";
  container.append(stage.node, label, caption && createCaption(caption));
  stage.start();
  try {
    for (const [index, { result }] of samples.entries()) {
      stage.show(result);
      label.textContent = labels[index];
      await stage.drawn();
      await new Promise(requestAnimationFrame); // a changed title can resize a plot
      for (const { drawing } of panes) await drawing.view?.ready;
      yield await rasterizeElement(container, panes);
    }
  } finally {
    stage.destroy();
  }
}

/**
 * @param {Response} response
 * @param {object} host
 */
export async function renderGif(response, host) {
  // The encoder is a separate bundle, so that a first visit does not load it.
  /** @type {typeof import("./gif_encoder.js")} */
  const { encodeGif } = await import(new URL(`${document.documentElement.dataset.gif}`, location.href).href);
  const { head, samples } = await readArchive(new Uint8Array(await response.arrayBuffer()));
  const style = "position:fixed;top:0;left:0;width:min-content;visibility:hidden";
  const container = document.body.appendChild(el("div", { style }));
  try {
    const frames = samples.length
      ? renderSweepFrames(container, head.view, samples, host)
      : renderPixelFrames(container, head.view);
    return await encodeGif(frames, head.view.durations);
  } finally {
    container.remove();
  }
}
