// @ts-check
// Paints the frames of a user's simulation, and renders their legend.

import { el } from "../util/dom.js";
import { getPaletteIndex, getRampPosition } from "./custom_frame.js";

/** @typedef {import("./custom_frame.js").CustomFrame} CustomFrame */

const POINTS_CANVAS_SIDE = 800;
const POINT_MARGIN = 0.04; // of the side
const MAX_ASPECT = 8; // a narrower grid is stretched

export class CustomPainter {
  legend = el("span.lattice-legend");
  #styleKey = "";
  #palette = new Uint8ClampedArray();
  /** @type {ImageData | null} */
  #image = null;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  }

  /** @param {CustomFrame} frame */
  paintFrame(frame) {
    const { kind, columns, rows, ramp, labels, stride } = frame;
    const [width, height] = kind === "points" ? [POINTS_CANVAS_SIDE, POINTS_CANVAS_SIDE] : [columns, rows];
    const styleKey = String([kind, width, height, ramp, labels, stride]);
    if (styleKey !== this.#styleKey) {
      this.#styleKey = styleKey;
      this.#resizeCanvas(width, height);
      this.#palette = this.#createPalette(frame);
      this.legend.replaceChildren(...renderLegend(frame));
    }
    if (kind === "points") this.#paintPoints(frame);
    else this.#paintPixels(frame);
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  #resizeCanvas(width, height) {
    const aspect = Math.min(MAX_ASPECT, Math.max(1 / MAX_ASPECT, width / height));
    const imageRendering = Math.max(width, height) <= 256 ? "pixelated" : "auto";
    Object.assign(this.canvas, { width, height });
    Object.assign(this.canvas.style, { aspectRatio: aspect, imageRendering });
    this.canvas.parentElement?.style.setProperty("width", `${100 * Math.min(1, aspect)}%`);
    this.#image = null;
  }

  /**
   * Returns RGBA bytes. The page may define a token in any CSS syntax, so a canvas converts it.
   * @param {CustomFrame} frame
   */
  #createPalette(frame) {
    const style = getComputedStyle(this.canvas);
    const probe = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
    for (const [x, token] of frame.ramp.entries()) {
      probe.fillStyle = style.getPropertyValue(`--${token}`);
      probe.fillRect(x, 0, 1, 1);
    }
    const anchors = probe.getImageData(0, 0, frame.ramp.length + 1, 1).data;
    return Uint8ClampedArray.from({ length: 4 * frame.colour_count }, (_, offset) => {
      const position = getRampPosition(frame, offset >> 2);
      const lower = 4 * Math.floor(position) + (offset % 4);
      return anchors[lower] + (position % 1) * (anchors[lower + 4] - anchors[lower]);
    });
  }

  /** @param {CustomFrame} frame */
  #paintPixels(frame) {
    this.#image ??= this.context.createImageData(frame.columns, frame.rows);
    const pixels = new Uint32Array(this.#image.data.buffer);
    const palette = new Uint32Array(this.#palette.buffer);
    const { payload, kind } = frame;
    for (let cell = 0; cell < pixels.length; cell++) {
      pixels[cell] =
        kind === "rgb"
          ? payload[3 * cell] | (payload[3 * cell + 1] << 8) | (payload[3 * cell + 2] << 16) | 0xff000000
          : palette[getPaletteIndex(frame, cell)];
    }
    this.context.putImageData(this.#image, 0, 0);
  }

  /** @param {CustomFrame} frame */
  #paintPoints({ payload, rows }) {
    const { context } = this;
    const side = POINTS_CANVAS_SIDE;
    const values = new Uint16Array(payload.slice().buffer);
    const radius = side * Math.min(0.014, Math.max(0.003, 0.16 / Math.sqrt(rows)));
    const toPixels = (/** @type {number} */ value) => side * (POINT_MARGIN + ((1 - 2 * POINT_MARGIN) * value) / 0xffff);
    const setColour = (/** @type {number} */ index) => {
      context.fillStyle = `rgb(${this.#palette.subarray(4 * index, 4 * index + 3)})`;
    };
    setColour(0);
    context.fillRect(0, 0, side, side);
    for (let offset = 0; offset < values.length; offset += 3) {
      if (values[offset + 2] !== values[offset - 1]) setColour(values[offset + 2]);
      context.beginPath();
      context.arc(toPixels(values[offset]), side - toPixels(values[offset + 1]), radius, 0, 2 * Math.PI);
      context.fill();
    }
  }
}

/** @param {CustomFrame} frame */
function renderLegend({ kind, ramp, labels, colour_count, stride }) {
  const colours = ramp.map((token) => `var(--${token})`);
  const note = stride > 1 ? [`1 ${kind === "points" ? "point" : "row and column"} in ${stride} shown`] : [];
  if (kind === "points") return [`Both axes: ${labels.join(" to ")} `, ...note];
  if (labels.length < colour_count && labels.length) {
    const bar = el("i.ramp", { style: `background:linear-gradient(90deg,${colours})` });
    return [el("span.key", {}, labels[0], bar, labels[1]), ...note];
  }
  const keys = labels.map((label, i) => el("span.key", {}, el("i.box", { style: `color:${colours[i]}` }), label));
  return [...keys, ...note];
}
