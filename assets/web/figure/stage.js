// A view's figure on the page: lays out its panes and hands them each result.

import { el, iconButton } from "../util/dom.js";
import { PlotPane } from "../panes/plot.js";
import { PicturesPane } from "../panes/pictures.js";
import { RowsPane } from "../panes/rows.js";
import { NotePane, TablePane, WordsPane } from "../panes/text.js";
import { AttemptPane, LatticePane } from "../simulation/pane.js";

// The class that draws each kind of pane. docs/architecture.md gives their interface.
const PANES = {
  plot: PlotPane,
  pictures: PicturesPane,
  rows: RowsPane,
  words: WordsPane,
  table: TablePane,
  note: NotePane,
  controls: class {},
  lattice: LatticePane,
  attempt: AttemptPane,
};

function keyOf({ label, colour, shape, low, ramp }, glossary) {
  const words = (text) => el("span", {}, glossary.prose(text));
  if (!ramp) return el("span.key", {}, el(`i.${shape}`, { style: `color:var(--${colour})` }), words(label));
  return el("span.key", {}, words(low), el("i.ramp", { style: `background:linear-gradient(90deg,${ramp})` }), words(label));
}

// How many panes stand side by side at the figure's widest.
function breadth(node) {
  const inner = [...node.children].filter((child) => child.matches(".group, .pane") && !child.hidden).map(breadth);
  return Math.max(1, node.matches(".row") ? inner.reduce((a, b) => a + b, 0) : Math.max(...inner));
}

export class Stage {
  // `page` is what the panes may ask of the page around them.
  // `order` names the panes by importance. The first that is in sight is the subject.
  constructor(figure, page, order) {
    this.page = page;
    this.order = order;
    this.panes = new Map();
    this.groups = [];
    this.squares = new ResizeObserver(() => requestAnimationFrame(() => this.keepSquares()));
    this.tables = {};
    this.scripted = new Set(); // tables that a pane fills itself
    this.result = null;
    this.node = this.lay(figure);
  }

  // Panes are made once the stage is on the page, so that they can measure themselves.
  start() {
    for (const pane of this.panes.values()) {
      pane.drawing = new PANES[pane.spec.kind](pane.body, pane.spec, {
        ...this.page,
        send: (event, fields, options) => this.page.send({ type: "pointer", pane: pane.spec.name, event, ...fields }, options),
        setTable: (name, columns) => this.setTable(name, columns),
        result: () => this.result,
      });
    }
    this.squares.observe(this.node);
  }

  lay(spec, weight = 1) {
    const style = `--grow:${weight}`;
    if (spec.direction) {
      const children = spec.children.map((child, i) => this.lay(child, spec.weights[i]));
      const group = el(`div.group.${spec.direction}${spec.stack ? "" : ".abreast"}`, { style }, children);
      group.classList.toggle("fit", spec.direction === "row" && children.every((c) => c.classList.contains("fit")));
      group.classList.toggle("lead", children.every((c) => c.classList.contains("lead")));
      this.groups.push(group);
      return group;
    }
    const title = el("span", {}, this.page.glossary.prose(spec.title));
    const hint = el("span.hint", { hidden: !this.page.live });
    const keys = (spec.keys ?? []).map((key) => keyOf(key, this.page.glossary));
    const says = el("span.says");
    const body = el("div.body");
    const node = el(`figure.pane.is-${spec.kind}`, { style, "data-pane": spec.name },
      el("figcaption", {}, el("span.title", {}, title, hint), keys.length > 0 && el("span.keys", {}, keys), this.dataButton(spec), says), body);
    node.classList.toggle("fit", spec.fit);
    node.classList.toggle("lead", spec.lead);
    node.style.setProperty("--aspect", spec.aspect ?? (spec.square ? 1 : 1.45));
    this.panes.set(spec.name, { spec, node, body, title, hint, says, keys, text: spec.title });
    return node;
  }

  dataButton({ kind, name, title }) {
    if (kind !== "plot" || !this.page.live) return null;
    const columnsOf = (table) => Object.entries(this.tables[table] ?? {}).map(([heading, values]) => [heading, [...values]]);
    const scripted = () => [...this.scripted].filter((table) => columnsOf(table)[0]?.[1].length);
    const tables = () => Object.fromEntries(scripted().map((table) => [table, Object.fromEntries(columnsOf(table))]));
    const button = iconButton("download", `Save the data of “${title || name}” as CSV`, () => this.page.send({ type: "download", pane: name, tables: tables() }));
    button.classList.add("data");
    return button;
  }

  // A square pane takes the width that its height gives it, and leaves the rest to its neighbours.
  keepSquares() {
    const stacked = getComputedStyle(this.node).getPropertyValue("--stacked") === "1";
    const squares = [...this.panes.values()].filter(({ spec, node }) => spec.square && !node.hidden);
    for (const { node, body } of squares) node.style.maxWidth = body.style.maxHeight = "";
    for (let pass = 0; pass < (stacked ? 0 : 2); pass++) { // a narrower caption may wrap
      for (const { node, body } of squares) node.style.maxWidth = `${body.clientHeight}px`;
    }
    for (const { body } of stacked ? [] : squares) body.style.maxHeight = `${body.clientWidth}px`;
  }

  show(result) {
    const { glossary } = this.page;
    const before = this.result?.tables ?? {};
    const changed = new Set(Object.keys(before).filter((name) => !(name in result.tables)));
    for (const name of changed) delete this.tables[name];
    for (const [name, columns] of Object.entries(result.tables)) {
      const old = before[name];
      for (const heading in columns) columns[heading] ??= old[heading];
      const headings = Object.keys({ ...old, ...columns });
      if (old && headings.every((heading) => columns[heading] === old[heading])) continue;
      this.tables[name] = columns;
      changed.add(name);
    }
    const moved = !this.result || String(result.hidden) !== String(this.result.hidden);
    this.result = result;
    for (const [name, pane] of this.panes) {
      pane.node.hidden = result.hidden.includes(name);
      pane.spec.keys?.forEach(({ needs }, i) => {
        if (needs) pane.keys[i].hidden = !Object.values(result.tables[needs] ?? {})[0]?.length;
      });
      const text = result.titles[name] ?? pane.spec.title;
      const hint = result.hints[name] ?? pane.spec.hint;
      if (hint !== pane.hint.textContent) pane.hint.textContent = hint;
      const says = result.pane_descriptions[name] ?? pane.spec.description;
      if (says !== pane.said) pane.says.replaceChildren(...glossary.prose((pane.said = says)));
      if (text !== pane.text) pane.title.replaceChildren(...glossary.prose((pane.text = text)));
    }
    if (moved) {
      for (const group of this.groups) group.hidden = [...group.children].every((child) => child.hidden);
      const subject = this.order.map((name) => this.panes.get(name)).find(({ node, spec }) => !node.hidden && spec.kind !== "controls")?.node;
      for (const node of [...this.groups, ...[...this.panes.values()].map((pane) => pane.node)]) {
        node.classList.toggle("subject", node === (subject?.closest(".abreast") ?? subject));
      }
      for (const part of this.node.children) part.style.setProperty("--breadth", breadth(part));
      this.keepSquares();
    }
    this.tell("show", this.tables, changed, result);
    for (const [name, { spec, body }] of this.panes) {
      if (changed.has(name) && ["table", "note"].includes(spec.kind)) glossary.markNodes(body.querySelectorAll("th, td, .math, .note"));
    }
  }

  async drawn() {
    await Promise.all([...this.panes.values()].map(({ drawing }) => drawing.drawn));
  }

  setTable(name, columns) {
    this.tables[name] = columns;
    this.scripted.add(name);
    for (const { spec, drawing } of this.panes.values()) {
      if (spec.kind === "plot") drawing?.show(this.tables, new Set([name]), null);
    }
  }

  tell(method, ...details) {
    for (const { drawing } of this.panes.values()) drawing?.[method]?.(...details);
  }

  destroy() {
    this.squares.disconnect();
    this.tell("destroy");
  }
}
