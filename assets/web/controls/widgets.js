// The plain controls: choices, switches, text, buttons and file buttons.

import { shield } from "../util/dialog.js";
import { canvasText, el, icon, prose } from "../util/dom.js";
import { draftOf } from "../storage/slots.js";
import { labelOf } from "./slider.js";

const TYPING_PAUSE_MS = 300;

export class Choice {
  constructor(name, spec, page) {
    Object.assign(this, { name, page, node: el("div.control.choice") });
  }

  describe(spec) {
    const shape = JSON.stringify(spec.options);
    if (shape === this.shape) return;
    this.shape = shape;
    const choose = (value) => (this.set(value), this.page.set({ [this.name]: value }));
    const short = spec.options.length <= 4 && spec.options.map(([, label]) => label).join("").length <= 32;
    const button = ([value, label]) => el("button", { type: "button", value, onclick: () => choose(value) }, prose(label));
    this.input = short
      ? el("div.segments", { role: "group", "aria-label": spec.label }, spec.options.map(button))
      : el("select", { "aria-label": spec.label, onchange: () => choose(this.input.value) },
        spec.options.map(([value, label]) => el("option", { value }, canvasText(label))));
    this.node.replaceChildren(el("div.top", {}, labelOf(spec)), this.input);
  }

  set(value) {
    if (this.input.options) this.input.value = value;
    else for (const button of this.input.children) button.ariaPressed = button.value === value;
  }
}

export class Flag {
  constructor(name, spec, page) {
    this.input = el("input", { type: "checkbox", role: "switch", onchange: () => page.set({ [name]: this.input.checked }) });
    this.node = el("label.control.flag", {}, this.input, labelOf(spec));
  }

  set(value) {
    this.input.checked = value;
  }
}

export class Text {
  constructor(name, spec, page) {
    Object.assign(this, { name, spec, page, drafts: page.context.drafts, kept: page.context.usesStorage ? draftOf(name) : null });
    this.input = el("textarea", {
      rows: 1, "aria-label": spec.label, spellcheck: "false", dir: "auto", placeholder: spec.hint,
      oninput: () => (clearTimeout(this.timer), (this.timer = setTimeout(() => this.send(), TYPING_PAUSE_MS))),
      onblur: () => this.timer && this.send(),
      onkeydown: (event) => {
        if (event.key === "Enter" && !event.shiftKey && !event.isComposing) event.preventDefault(), this.send();
      },
    });
    this.warning = el("div");
    this.node = el(`div.control.text${spec.longest <= 100 ? ".brief" : ""}`, {}, el("div.top", {}, labelOf(spec)), this.input, this.warning);
  }

  // A text too long for a link stays in this browser as a draft, over the last one that was taken.
  send() {
    this.timer = clearTimeout(this.timer);
    const text = this.input.value;
    const fits = text.length <= this.spec.longest;
    this.drafts.set(this.name, fits ? null : { text, over: this.value });
    this.kept?.set(fits ? null : JSON.stringify(this.drafts.get(this.name)));
    this.warn();
    if (fits) this.page.set({ [this.name]: (this.known = text) });
  }

  warn() {
    const [length, longest] = [this.input.value.length, this.spec.longest].map((count) => count.toLocaleString("en"));
    this.warning.replaceChildren(this.input.value.length <= this.spec.longest ? "" : el("p.warning", { role: "alert" },
      `This text has ${length} characters, and at most ${longest} can be read. It is kept here for you to shorten; the picture does not show it.`));
  }

  // Only a new value from the server replaces the text, so words that it refused stay to be edited.
  set(value) {
    if (!this.timer && value !== this.value && value !== this.known) {
      const draft = this.drafts.get(this.name) ?? JSON.parse(this.kept?.get() ?? null);
      this.known = value;
      this.input.value = draft?.over === value ? draft.text : value;
      this.warn();
    }
    this.value = value;
  }

  destroy() {
    clearTimeout(this.timer);
  }
}

export class Action {
  constructor(name, spec, page) {
    const onclick = (event) => {
      if (spec.isSingleUse && event.detail) shield(event);
      page.send({ type: "action", control: name });
    };
    this.node = el("button.control.action", { type: "button", onclick });
  }

  describe(spec) {
    this.node.ariaDisabled = !spec.enabled; // unlike `disabled`, this keeps the keyboard's focus
    if (spec.label !== this.label) this.node.replaceChildren(el("span", {}, prose((this.label = spec.label))));
  }
}

export class Upload {
  constructor(name, spec, page) {
    this.take = (files) => page.upload(name, spec, spec.multiple ? files : files.slice(0, 1));
    const input = el("input", {
      type: "file", accept: spec.accept, multiple: spec.multiple, hidden: true,
      onchange: () => (this.take([...input.files]), (input.value = "")),
    });
    const button = el("button.action", { type: "button", onclick: () => input.click() }, icon("upload"), spec.label);
    this.node = el("div.control.upload", {}, button, input);
  }
}
