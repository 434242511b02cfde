// @ts-check
// All code that depends on private APIs of BokehJS and Panel. tests/e2e/test_bokeh_private_api.py lists each one.

import { getCssScale } from "../util/geometry.js";

// @ts-expect-error It is a global on the server's pages, and an import on the static site's.
const getBokeh = () => Bokeh;

/**
 * Deserializes a plot's models from the document that Python serialized.
 * @param {object} json
 */
export function parsePlot(json) {
  const document = getBokeh().require("document").Document.from_json(json);
  return { document, plot: document.roots()[0], namedModels: [...document.all_models].filter((model) => model.name) };
}

/** Marks our documents, and the patched prototype. Several copies of this module may share one Bokeh. */
const LAYOUT_PIXELS = Symbol.for("gibbslab.layoutPixels");

/** Bokeh measures its elements in viewport pixels, so under a CSS transform a plot would be scaled twice. */
function measureInLayoutPixels() {
  const { prototype } = getBokeh().require("models/ui/ui_element").UIElementView;
  if (prototype[LAYOUT_PIXELS]) return;
  const updateBoundingBox = prototype._update_bbox;
  prototype[LAYOUT_PIXELS] = true;
  prototype._update_bbox = function () {
    const { root } = this;
    const scale = root.model.document?.[LAYOUT_PIXELS] ? getCssScale(root.el) : 1;
    const elements = scale === 1 ? [] : [this.el, this.parent?.el].filter(Boolean);
    for (const element of elements) {
      const { x, y } = element.getBoundingClientRect();
      element.getBoundingClientRect = () =>
        new DOMRect(x / scale, y / scale, element.offsetWidth, element.offsetHeight);
    }
    const hasChanged = updateBoundingBox.call(this);
    for (const element of elements) delete element.getBoundingClientRect;
    return hasChanged;
  };
}

/**
 * @param {any} document
 * @param {HTMLElement} container
 */
export function showDocument(document, container) {
  measureInLayoutPixels();
  document[LAYOUT_PIXELS] = true;
  return getBokeh().embed.add_document_standalone(document, container);
}

/** @param {any} document */
export function disposeDocument(document) {
  document._cancel_recompute_all_models(); // its 30 s timer would keep the closed plot and its data in memory
  const { documents } = getBokeh().require("document");
  if (documents.includes(document)) documents.splice(documents.indexOf(document), 1);
}

export const createRange = () => new (getBokeh().require("models/ranges/range1d").Range1d)();

/** @param {number[]} ticks */
export const createFixedTicker = (ticks) =>
  new (getBokeh().require("models/tickers/fixed_ticker").FixedTicker)({ ticks });

/**
 * Bokeh keeps an axis's old labels when it gets new ones. They would accumulate, and appear at a later tick.
 * @param {any} axisView
 */
export function clearTickLabels(axisView) {
  for (const label of axisView._major_label_views.values()) label.remove();
  axisView._major_label_views.clear();
}

/** @param {{buffer: ArrayBuffer, shape: number[]}} picture  A typed array with a shape. */
export function toNdarray(picture) {
  const dtype = picture.constructor.name.replace("Array", "").toLowerCase();
  return getBokeh().require("core/util/ndarray").ndarray(picture.buffer, { dtype, shape: picture.shape });
}

/**
 * Returns the box inside a rendered plot's axes, in pixels, and the scales between pixels and data.
 * @param {any} view
 */
export const getPlotFrame = ({ frame }) => ({ bbox: frame.bbox, x_scale: frame.x_scale, y_scale: frame.y_scale });

/**
 * @param {any} view
 * @param {() => void} listener
 */
export const addRepaintListener = (view, listener) => view.repainted.connect(listener);

/** @param {any} view */
export const exportCanvas = (view) => view.export("png").canvas;

/** @param {any} view */
export const exportSvgText = (view) => view.export("svg").ctx.get_serialized_svg(true);

/**
 * Bokeh's `embed_items` would hide a socket that fails to open, and never close one.
 * @param {string} url
 * @param {string} token
 */
export const pullSession = (url, token) => getBokeh().require("client/connection").pull_session(url, token);

/**
 * Sends text to a component's Python side. In a notebook Panel would first wait 50 ms for more.
 * @param {any} model
 * @param {string} text
 */
export function sendImmediately(model, text) {
  model.send_msg(text);
  for (const root of model.document?.roots() ?? []) if (root.type.endsWith("CommManager")) root.process_events();
}
