// A Bokeh figure that Python built, filled from the tables of each result.

import { toNdarray, exportCanvas, createFixedTicker, disposeDocument, clearTickLabels, getPlotFrame, createRange, addRepaintListener, parsePlot, showDocument, exportSvgText } from "./bokeh.js";
import { canvasText, el, numberText } from "../util/dom.js";
import { PlotInput } from "./plot_input.js";

const raised = (power) => [...String(power)].map((c) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[c] ?? "⁻").join("");

function tickLabel(tick, ticks) {
  if (tick === 0) return "0";
  const sizes = [...ticks].filter(Boolean).map(Math.abs);
  if (Math.max(...sizes) < 1e6 && Math.min(...sizes) >= 1e-3) return numberText(tick, 12);
  const [digits, power] = Number(tick.toPrecision(12)).toExponential().split("e");
  if (digits.length > 4 && Math.abs(power) < 12) return numberText(tick, 12);
  const lead = { 1: "", "-1": "−" }[digits] ?? `${digits.replace("-", "−")}×`;
  return `${lead}10${raised(Number(power))}`;
}

function forBokeh(name, values) {
  if (name === "text") return Array.from(values, canvasText);
  if (!Array.isArray(values) || values[0]?.shape?.length !== 2) return values;
  return values.map(toNdarray);
}

const MOST_LABELS = 12; // more are names of data, and would be slow to cover
const LONE_LETTER = /^[\s·'’#]*[a-z]\s*$/i; // inside a plot it may be a token or a picture's name

let factor = 1;

// What the figures' own bits of script call.
export const forFigures = { tickLabel, textScale: () => factor };

function restyled(key, value, overrides) {
  if (/^(background|border)_fill_color$/.test(key) && overrides[value]) return null;
  return typeof value === "string" && Object.hasOwn(overrides, value) ? overrides[value] : value;
}

// A copy of the figure, its type and marks scaled as the page has scaled its own text.
function sized(figure, context) {
  const style = getComputedStyle(context.root);
  factor = parseFloat(style.fontSize) / parseFloat(style.getPropertyValue("--text"));
  const scaled = (value) => {
    if (typeof value === "number") return value * factor;
    if (typeof value === "string") return value.endsWith("px") ? `${parseFloat(value) * factor}px` : value;
    return value?.type === "value" ? { ...value, value: scaled(value.value) } : value;
  };
  return JSON.parse(JSON.stringify(figure), (key, value) => {
    if (key === "padding" && typeof value === "number") return Math.round(value * factor); // Bokeh wants whole pixels
    return /font_size$|_offset$|^(line_width|size)$/.test(key) ? scaled(value) : restyled(key, value, context.styleOverrides);
  });
}

export class PlotPane {
  constructor(body, spec, host) {
    Object.assign(this, { body, spec, host });
    const { document, plot, namedModels: named } = parsePlot(sized(spec.document, host.context));
    Object.assign(this, { document, plot });
    this.sources = named.filter((model) => model.type === "ColumnDataSource");
    this.blank = new Map(this.sources.map((source) => [source, { ...source.data }]));
    this.axes = ["x", "y"].map((side) => {
      const axis = named.find((model) => model.name === `axis.${side}`);
      const range = this.plot[`${side}_range`];
      const span = range.type === "Range1d" ? [range.start, range.end] : null;
      const fixed = span ? range : createRange();
      return { side, axis, range, fixed, span, label: axis.axis_label, ticker: axis.ticker, ticks: "null" };
    });
    this.tables = {};
  }

  show(tables, changed, result) {
    this.tables = tables;
    for (const source of this.sources) if (changed.has(source.name)) this.fill(source, tables[source.name]);
    if (result) for (const axis of this.axes) this.setAxis(axis, result.axes[`${this.spec.name}.${axis.side}`] ?? {});
    this.input?.place();
    // A plot is first drawn when it has data and room, so a hidden one costs nothing.
    if (result && !result.hidden.includes(this.spec.name)) this.drawn ??= this.draw();
  }

  fill(source, table) {
    const columns = Object.entries(table ?? {}).map(([name, values]) => [name, forBokeh(name, values)]);
    source.data = columns.length ? Object.fromEntries(columns) : this.blank.get(source);
  }

  setAxis(own, { span, label, ticks }) {
    const [start, end] = span ?? own.span ?? [];
    if (start !== undefined) own.fixed.setv({ start, end });
    this.plot[`${own.side}_range`] = start === undefined ? own.range : own.fixed;
    const text = (own.text = label ?? own.label);
    own.axis.axis_label = text == null ? null : canvasText(text);
    const wanted = JSON.stringify(ticks ?? null);
    if (wanted === own.ticks) return;
    own.ticks = wanted;
    if (this.view && !this.gone) clearTickLabels(this.views.get_one(own.axis));
    own.axis.setv({
      ticker: ticks ? createFixedTicker(Array.from(ticks, ([at]) => at)) : own.ticker,
      major_label_overrides: new Map(Array.from(ticks ?? [], ([at, name]) => [at, canvasText(name)])),
    });
  }

  async draw() {
    await document.fonts.load('13px "Gibbs Sans", "Gibbs Subscript"', "a\ua700");
    if (this.gone) return;
    this.views = await showDocument(this.document, this.body);
    if (this.gone) return this.destroy();
    this.view = this.views.get_one(this.plot);
    if (this.host.glossary) {
      this.body.append((this.targets = el("span.targets")));
      addRepaintListener(this.view, () => this.coverSymbols());
      this.coverSymbols();
    }
    if (this.host.live && this.spec.events.length) this.input = new PlotInput(this);
  }

  // A canvas cannot be asked what a symbol means, so a target lies over each label that holds one.
  coverSymbols() {
    const { bbox, x_scale, y_scale } = getPlotFrame(this.view);
    const length = (text) => `${text.length * 0.42 + 1}em`;
    const [x, y] = this.axes.map(({ text }) => text ?? "");
    const labels = [
      [x, `left:${bbox.hcenter}px;bottom:0;height:1.5em;width:${length(x)};translate:-50%`],
      [y, `left:0;top:${bbox.vcenter}px;width:max(1.5em,${bbox.left}px - 2.2em);height:${length(y)};translate:0 -50%`],
    ];
    for (const { glyph, data_source: { data } } of this.plot.renderers) {
      if (glyph.type !== "Text" || !(data.text?.length <= MOST_LABELS)) continue;
      const shift = (start, end) => (glyph.anchor.value?.includes(start) ? 0 : glyph.anchor.value?.includes(end) ? -100 : -50);
      data.text.forEach((drawn, i) => {
        const [left, top] = [x_scale.compute(data[glyph.x.field]?.[i]), y_scale.compute(data[glyph.y.field]?.[i])];
        if (LONE_LETTER.test(drawn) || !bbox.contains(left, top)) return;
        const place = `left:${left}px;top:${top}px;translate:${shift("left", "right")}% ${shift("top", "bottom")}%`;
        labels.push([drawn.replaceAll("\ua700", "_c"), `${place};height:1.5em;width:${length(drawn)}`]);
      });
    }
    const wanted = labels.map(([text, style]) => ({ "data-symbol": this.host.glossary.getSymbolAttribute(text), style })).filter((target) => target["data-symbol"]);
    const shape = JSON.stringify(wanted);
    if (shape !== this.covered) this.targets.replaceChildren(...wanted.map((target) => el("span.on-canvas", target)));
    this.covered = shape;
  }

  // A canvas, or an SVG context, of the plot as it stands.
  async snapshot(format) {
    await this.drawn;
    if (format === "png") return exportCanvas(this.view);
    const twin = new PlotPane(this.body.cloneNode(), this.spec, { live: false, context: this.host.context });
    twin.plot.output_backend = "svg";
    twin.body.style.cssText = `position:fixed;visibility:hidden;width:${this.body.clientWidth}px;height:${this.body.clientHeight}px`;
    document.body.append(twin.body);
    twin.show(this.tables, new Set(Object.keys(this.tables)), this.host.result());
    await twin.drawn;
    await twin.view.ready;
    const svg = exportSvgText(twin.view);
    twin.destroy();
    twin.body.remove();
    return svg;
  }

  destroy() {
    this.gone = true;
    this.views?.clear();
    disposeDocument(this.document);
  }
}
