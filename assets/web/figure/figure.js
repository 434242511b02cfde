// One open view: its panes, controls, equation and sentence. Every host shares it.

import { Board } from "../controls/board.js";
import { clauses, el, icon, math } from "../util/dom.js";
import { Glossary } from "./glossary.js";
import { Stage } from "./stage.js";

export class Figure {
  constructor(holder, view, page) {
    Object.assign(this, { view, live: page.live, context: page.context });
    const glossary = (this.glossary = new Glossary(holder, view.glossary));
    const toolbar = el("div.toolbar");
    const main = el("div.main-controls");
    const more = el("div.more-controls");
    this.linkNote = el("p.link-note");
    this.drawer = el("div.drawer", { id: "more", hidden: true }, more, this.linkNote);
    this.more = el("button.more", {
      type: "button", "aria-controls": "more", "aria-expanded": this.context.isMoreExpanded,
      onclick: () => (this.drawer.hidden = !(this.more.ariaExpanded = this.context.isMoreExpanded = !this.context.isMoreExpanded)),
    }, el("span", {}, "More", (this.changed = el("span.changed"))), icon("down"));
    const opens = view.details === "open";
    this.details = el("button.details", {
      type: "button", hidden: !(page.live && view.details), "aria-expanded": !opens, "data-chosen": view.chosen,
      title: opens ? "Show every pane and control of this view" : "Show only the essentials",
      onclick: () => page.send({ type: "details", on: opens }),
    }, icon(opens ? "expand" : "collapse"), "Details");
    this.equation = el("span");
    const equation = el("div.equation", { role: "group", "aria-label": "Equation" }, this.equation, glossary.button);
    this.caption = el("span");
    this.sentence = el("span", { "aria-live": view.refresh ? "off" : "polite" });
    const caption = (text) => text !== this.captioned && this.caption.replaceChildren(...glossary.prose((this.captioned = text) ?? ""));
    this.bridges = el("div.bridges");
    this.stage = new Stage(view.figure, { ...page, toolbar, caption, glossary }, view.subject);
    holder.replaceChildren(
      el("div.stage", {}, this.stage.node),
      el("div.controls", {}, toolbar, main, el("div.further", {}, this.details, this.more)),
      this.drawer,
      view.caption
        ? el("div.reading", {}, el("p.sentence.authored", {}, glossary.prose(view.caption)), glossary.button)
        : el("div.reading", {}, el("div.formula", {}, equation, this.bridges), el("p.sentence", {}, this.caption, this.sentence)),
      glossary.node,
    );
    const inline = [...this.stage.panes].map(([name, pane]) => [pane.body, view.inline[name] ?? []]);
    this.board = new Board([[main, view.main], [more, view.more], ...inline], { ...page, glossary });
    this.stage.start();
  }

  describe(controls) {
    this.board.describe(controls);
    this.glossary.markNodes(this.glossary.container.querySelectorAll(".label .math, .label > :last-child, .mark"));
    this.board.controls.get(this.view.slider)?.node.classList.add("foremost");
    const link = Object.values(controls).find((control) => control.link)?.link;
    const note = link && (link.why ?? `By convention the tabs share g = β/β₀, not β itself. Here g = 1 is ${link.unit}:`);
    this.more.hidden = !this.live || !this.view.more.length || !(link || this.view.more.some((name) => controls[name]));
    this.drawer.hidden = this.more.hidden || !this.context.isMoreExpanded;
    this.showChanged(this.view.more.map((name) => controls[name]).filter((control) => control?.changed));
    if (note !== this.note) this.linkNote.replaceChildren(...this.glossary.prose((this.note = note) ?? ""), " ", link?.formula ? math(this.glossary.tex(`g = ${link.formula}`)) : "");
  }

  // A setting under More acts while it is out of sight, so the button names those that are changed.
  showChanged(controls) {
    const all = controls.map(({ label, changed }) => `${label}: ${changed}`);
    const first = controls[0]?.symbol?.length === 1 ? `${controls[0].symbol} = ${controls[0].changed}` : all[0];
    this.changed.textContent = all.length > 1 ? `${all.length} changed` : first ?? "";
    this.more.title = all.join("\n");
  }

  show(result) {
    this.stage.show(result);
    this.board.tell("show", result);
    if (this.view.caption) return;
    clauses(this.glossary.tex(result.equation), this.equation);
    if (result.summary !== this.said) this.sentence.replaceChildren(...this.glossary.prose((this.said = result.summary)));
  }

  // Play or pause whatever moves here.
  toggle() {
    this.stage.tell("toggle");
    this.board.tell("toggle");
  }

  destroy() {
    this.glossary.destroy();
    this.stage.destroy();
    this.board.tell("destroy");
  }
}

// Tells `onchange` whether the page can be seen: not in a hidden tab, nor scrolled out of its host.
export function watchVisibility(onchange, node = document.body) {
  let onScreen = true;
  const report = () => onchange(onScreen && !document.hidden);
  new IntersectionObserver((entries) => ((onScreen = entries.at(-1).isIntersecting), report())).observe(node);
  document.addEventListener("visibilitychange", report);
}

// A host page that listens for this can make its iframe just tall enough.
export function reportHeight() {
  const report = () => parent.postMessage({ type: "gibbslab:height", height: Math.ceil(document.body.offsetHeight) }, "*");
  if (parent !== window) new ResizeObserver(report).observe(document.body);
}
