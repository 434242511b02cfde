// A slider with a box to type in, its marks, and the temperature link.

import { el, icon, math, numberText, prose } from "../util/dom.js";

const LOG_POSITIONS = 200;

// Maps the slider's whole-number positions to values and back.
function scaleOf({ slider: [low, high], limits, step, log, ends, stops }) {
  let values = stops.filter((stop) => stop >= limits[0] && stop <= limits[1]);
  const spread = (count, at) => Array.from({ length: Math.max(count, 0) + 1 }, (_, i) => at(i));
  if (!values.length && log) {
    const round = (value) => (step ? Math.round(value / step) * step : Number(value.toPrecision(3)));
    const inside = (value) => Math.min(Math.max(value, low), high);
    values = [...new Set(spread(LOG_POSITIONS, (i) => inside(round(low * (high / low) ** (i / LOG_POSITIONS)))))];
  } else if (!values.length) {
    const fine = step ?? 10 ** Math.floor(Math.log10((high - low) / 80 || 1));
    const size = fine * 10 ** Math.max(0, Math.ceil(Math.log10((high - low) / fine / 5000)));
    const first = Math.ceil(low / size - 1e-9);
    values = spread(Math.floor(high / size + 1e-9) - first, (i) => Number(((first + i) * size).toPrecision(12)));
  }
  if (ends) values = [...new Set([limits[0], ...values, limits[1]])];
  const position = (value) => {
    const above = values.findIndex((candidate) => candidate >= value);
    if (above <= 0) return above < 0 ? values.length - 1 : 0;
    return values[above] === value || values[above] - value <= value - values[above - 1] ? above : above - 1;
  };
  return { values, position };
}

export function labelOf(spec) {
  return el("span.label", { title: spec.label }, spec.symbol && el("span.symbol", { "aria-hidden": "true" }, math(spec.symbol)), el("span", {}, prose(spec.label)));
}

export class Slider {
  constructor(name, spec, page) {
    Object.assign(this, { name, page });
    this.range = el("input", { type: "range", min: 0, "aria-label": spec.label, oninput: () => this.slid() });
    this.box = el("input.value", {
      type: "text", "aria-label": `${spec.label}, typed`, autocomplete: "off", spellcheck: "false",
      readonly: !page.live,
      oninput: () => (this.typing = true),
      onchange: () => this.typed(this.box.value.trim()),
      onblur: () => (this.typing = false),
      onkeydown: (event) => event.key === "Enter" && (this.typing = false),
    });
    this.marks = el("div.marks");
    this.link = el("button", {
      type: "button", role: "switch", "aria-label": "Link this temperature to the other tabs",
      onclick: () => page.send({ type: "linked", on: !this.spec.link.on }),
    }, icon("link"));
    // The formula stands beside the switch, so that asking what g is does not unlink it.
    const link = spec.link && el("span.link", {}, this.link, (this.ratio = el("span")));
    this.node = spec.typed
      ? el("div.control.typed", {}, labelOf(spec), this.box)
      : el("div.control.slider", {}, el("div.top", {}, labelOf(spec), link, this.box, (this.unit = el("span.unit"))), this.range, this.marks);
    this.node.style.setProperty("--own", `var(--${spec.colour})`);
  }

  describe(spec) {
    this.spec = spec;
    if (spec.link) this.showLink(spec.link);
    if (this.unit && this.unit.textContent !== (spec.unit ?? "")) this.unit.textContent = spec.unit ?? "";
    const shape = JSON.stringify([spec.slider, spec.limits, spec.marks, spec.stops]);
    if (shape === this.shape || spec.typed) return;
    this.shape = shape;
    this.scale = scaleOf(spec);
    const last = (this.range.max = this.scale.values.length - 1);
    const within = ([, value]) => value >= this.scale.values[0] && value <= this.scale.values[last];
    const marks = spec.marks.filter(within).sort((a, b) => a[1] - b[1]);
    const places = marks.map(([, value]) => this.scale.position(value) / (last || 1));
    this.marks.replaceChildren(...marks.map(([label, value], i) => {
      // Labels lean away from close neighbours and from the slider's ends.
      const crowdedLeft = places[i] < 0.1 || places[i] - places[i - 1] < 0.3;
      const crowdedRight = places[i] > 0.9 || places[i + 1] - places[i] < 0.3;
      const lean = crowdedLeft === crowdedRight ? 0.5 : crowdedLeft ? 0.04 : 0.96;
      const style = `--at:${places[i]};--lean:${lean}`;
      return el("button.mark", { type: "button", style, disabled: !this.page.live, onclick: () => this.choose(value) }, prose(label));
    }));
  }

  showLink({ on, why, g, formula, unit, followed, plainly }) {
    Object.assign(this.link, { ariaChecked: on, disabled: Boolean(why), title: why ?? (plainly ? "Share this temperature with the other tabs" : `g = 1 is ${unit}`) });
    // The formula is typeset once; only the number changes during a drag.
    const { glossary } = this.page;
    this.g ??= math(glossary.tex("g"), el("span"));
    this.formula = why ? null : math(glossary.tex(`{} = ${formula}`), this.formula ?? undefined);
    this.link.parentNode.classList.toggle("followed", Boolean(followed));
    this.ratio.replaceChildren(...(why ? ["unlinked"] : followed || plainly ? [followed || plainly] : [this.g, this.formula, ` = ${numberText(g, 3)}`]));
  }

  // The session reads the text. A plain number also moves the thumb now, so that an arrow key goes on from there.
  typed(text) {
    if (this.scale && text && Number.isFinite(Number(text))) this.place(Number(text));
    this.page.send({ type: "text", key: this.name, text });
  }

  slid() {
    this.choose(this.scale.values[this.range.valueAsNumber]);
  }

  choose(value) {
    this.typing = false;
    this.set(value);
    this.page.set({ [this.name]: value });
  }

  set(value) {
    if (!this.typing) this.box.value = numberText(value, Math.abs(value) < 0.01 ? 2 : Math.abs(value) < 0.1 ? 3 : 4);
    if (this.scale) this.place(value);
  }

  place(value) {
    this.range.value = this.scale.position(value);
    this.range.ariaValueText = numberText(value);
    this.node.style.setProperty("--filled", this.range.value / (this.range.max || 1));
  }
}
