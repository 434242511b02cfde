// @ts-check
// Copies panes and their text to a canvas or an SVG file, at the positions that the browser has laid out.
// A pane may be in Share's preview, which is another document.

import { el } from "../util/dom.js";

/** @typedef {{node: HTMLElement, body: HTMLElement, drawing: any}} Pane */
/** @typedef {{x: number, y: number, width: number, height: number}} Rect  In viewport coordinates. */
/** @typedef {Rect & {color: string, text?: string, font?: string, radius?: number}} Shape  A text line or a swatch. */

const MARGIN = 10;

/** @param {string} text */
export const createCaption = (text) =>
  el("p", { style: `margin:0;padding:${MARGIN}px;white-space:pre-wrap;overflow-wrap:anywhere` }, text);

/** @param {Element} node */
const getBackground = (node) => getComputedStyle(node.ownerDocument.documentElement).backgroundColor;

/**
 * Returns the lines of text and the legend swatches in `root`.
 * @param {Element} root
 */
function measureShapes(root) {
  const shapes = /** @type {Shape[]} */ ([]);
  const [walker, range] = [document.createTreeWalker(root, NodeFilter.SHOW_TEXT), new Range()];
  while (walker.nextNode()) {
    const node = /** @type {Text & {parentElement: Element}} */ (walker.currentNode);
    if (node.parentElement.closest("[hidden], .hint, .body")) continue;
    const { color, fontSize, fontWeight } = getComputedStyle(node.parentElement);
    const font = `${fontWeight} ${fontSize} "Gibbs Sans", sans-serif`;
    let line = /** @type {Shape | null} */ (null);
    for (const { 0: characters, 1: character, index } of node.data.matchAll(/(\S)[^\S\n]*/gu)) {
      range.setStart(node, index);
      range.setEnd(node, index + character.length);
      const { x, y, width, height } = range.getBoundingClientRect();
      if (line?.y === y) Object.assign(line, { x: Math.min(line.x, x), text: line.text + characters });
      else {
        line = { x, y, width, height, color, font, text: characters };
        shapes.push(line);
      }
    }
  }
  for (const swatch of root.querySelectorAll(".key:not([hidden]) i")) {
    const { x, y, width: totalWidth, height } = swatch.getBoundingClientRect();
    const { color, backgroundImage } = getComputedStyle(swatch);
    const segments = swatch.matches(".approximate, .guide") ? [color, "", color, "", color] : [color];
    const colors = backgroundImage.match(/rgb\(.*?\)/g) ?? segments;
    const width = totalWidth / colors.length;
    const radius = swatch.matches(".dot") ? width / 2 : 0;
    shapes.push(...colors.map((color, i) => ({ x: x + i * width, y, width, height, color, radius })));
  }
  return shapes.filter(({ color }) => color);
}

/**
 * Returns the shapes of a pane with `caption` below it, and their bounds including margins.
 * @param {Pane} pane
 * @param {string} caption
 */
function measurePane({ node, body }, caption) {
  const [{ x, y }, { width, bottom }] = [node.getBoundingClientRect(), body.getBoundingClientRect()];
  const footer = node.ownerDocument.body.appendChild(createCaption(caption));
  footer.style.cssText += `;position:fixed;left:${x - MARGIN}px;top:${bottom}px;box-sizing:content-box;width:${width}px`;
  const shapes = [...measureShapes(node), ...measureShapes(footer)];
  const height = bottom - y + MARGIN + (caption ? footer.offsetHeight : MARGIN);
  footer.remove();
  return { shapes, bounds: { x: x - MARGIN, y: y - MARGIN, width: width + 2 * MARGIN, height } };
}

/**
 * @param {{shapes: Shape[], bounds: Rect}} layout
 * @param {[HTMLCanvasElement, Rect][]} images  Each is scaled to fit its rectangle.
 * @param {string} background
 * @param {number} scale
 */
function drawCanvas({ shapes, bounds }, images, background, scale) {
  const canvas = new OffscreenCanvas(bounds.width * scale, bounds.height * scale);
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
  Object.assign(context, { fillStyle: background, textBaseline: "middle" }).fillRect(0, 0, canvas.width, canvas.height);
  context.setTransform(scale, 0, 0, scale, -bounds.x * scale, -bounds.y * scale);
  for (const [image, { x, y, width, height }] of images) {
    const zoom = Math.min(width / image.width, height / image.height);
    context.imageSmoothingEnabled = zoom * scale < 0.99; // enlarged pixels stay sharp
    context.drawImage(image, x, y, image.width * zoom, image.height * zoom);
  }
  for (const { x, y, width, height, color, text, font, radius } of shapes) {
    Object.assign(context, { fillStyle: color, font }).beginPath();
    if (text) context.fillText(text, x, y + height / 2);
    else context.roundRect(x, y, width, height, radius);
    context.fill();
  }
  return context;
}

/**
 * Returns the pixels of the text in `root`, and of the plots and pictures of `panes` inside it.
 * @param {HTMLElement} root
 * @param {Pane[]} panes
 */
export async function rasterizeElement(root, panes) {
  const images = /** @type {[HTMLCanvasElement, Rect][]} */ ([]);
  for (const { body, drawing } of panes.filter(({ node }) => !node.hidden)) {
    if (drawing.snapshot) images.push([await drawing.snapshot("png"), body.getBoundingClientRect()]);
    else for (const canvas of body.querySelectorAll("canvas")) images.push([canvas, canvas.getBoundingClientRect()]);
  }
  const layout = { shapes: measureShapes(root), bounds: root.getBoundingClientRect() };
  const context = drawCanvas(layout, images, getBackground(root), 1);
  return context.getImageData(0, 0, context.canvas.width, context.canvas.height);
}

/** @param {Pane} pane */
export async function renderPng(pane, caption = "") {
  const image = await pane.drawing.snapshot("png");
  const rect = pane.body.getBoundingClientRect();
  const scale = Math.max(image.width / rect.width, 1);
  const context = drawCanvas(measurePane(pane, caption), [[image, rect]], getBackground(pane.node), scale);
  return context.canvas.convertToBlob();
}

/** @type {(name: string, attributes: object, ...children: (Node | string)[]) => SVGElement} */
function createSvgElement(name, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children);
  return node;
}

/** @param {Pane} pane */
export async function renderSvg(pane, caption = "") {
  const plot = new DOMParser().parseFromString(await pane.drawing.snapshot("svg"), "image/svg+xml").documentElement;
  const [{ shapes, bounds }, body] = [measurePane(pane, caption), pane.body.getBoundingClientRect()];
  const svg = createSvgElement(
    "svg",
    { width: bounds.width, height: bounds.height, viewBox: `${bounds.x} ${bounds.y} ${bounds.width} ${bounds.height}` },
    createSvgElement("rect", { ...bounds, fill: getBackground(pane.node) }),
    createSvgElement("g", { transform: `translate(${body.x} ${body.y})` }, plot),
  );
  for (const { x, y, width, height, text, color: fill, font, radius: rx } of shapes) {
    const style = `font:${font};dominant-baseline:central`;
    if (text) svg.append(createSvgElement("text", { x, y: y + height / 2, fill, style }, text));
    else svg.append(createSvgElement("rect", { x, y, width, height, rx, fill }));
  }
  return new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
}
