// Panes of text: shaded words, a table and a note.

import { el, math, numberText, prose } from "../util/dom.js";
import { getCssScale } from "../util/geometry.js";

const LONG_TEXT_WORDS = 48;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
const SPECIAL_TOKEN = /^(\[[A-Z]+\]|<.+>)/;

// Chips are neutral in the browser's bidirectional algorithm, so direction marks surround each.
function createBidiList(words, chips) {
  const marks = words.map((text) => (RIGHT_TO_LEFT.test(text) ? "\u200f" : /[\p{L}\p{N}]/u.test(text) && !SPECIAL_TOKEN.test(text) ? "\u200e" : ""));
  const first = marks.find((mark, i) => mark && /\p{L}/u.test(words[i]));
  for (const chip of chips) chip.dir = "auto";
  return el("div.words.bidi", { dir: first === "\u200f" ? "rtl" : "ltr" }, chips.flatMap((chip, i) => [marks[i], chip, marks[i]]));
}

class TextPane {
  constructor(body, spec, host) {
    Object.assign(this, { spec, host });
    this.node = el("div.scroller", { tabindex: 0, role: "group", "aria-label": spec.title || spec.name });
    body.append(this.node);
  }

  show(tables, changed) {
    if (changed.has(this.spec.name)) this.write(tables[this.spec.name] ?? {});
  }
}

export class WordsPane extends TextPane {
  write({ word = [], weight, selected, strongest, joined, note }) {
    if (word !== this.words) {
      this.words = word;
      const picks = this.host.live && this.spec.events.includes("pick");
      const pick = (index) => ({ type: "button", onclick: () => this.host.send("pick", { index }) });
      this.chips = word.map((text, i) => el(picks ? "button.word" : "span.word", picks ? pick(i) : {}, text));
      const list = word.some((text) => RIGHT_TO_LEFT.test(text)) ? createBidiList(word, this.chips) : el("div.words", {}, this.chips);
      list.classList.toggle("long", word.length > LONG_TEXT_WORDS);
      this.node.replaceChildren(list);
    }
    this.chips.forEach((chip, i) => {
      chip.style.setProperty("--share", weight?.[i] || 0);
      chip.classList.toggle("joined", Boolean(joined?.[i]));
      chip.classList.toggle("selected", Boolean(selected?.[i]));
      if (chip.type) chip.ariaPressed = Boolean(selected?.[i]);
      chip.dataset.note = note?.[i] ?? "";
      chip.classList.toggle("strongest", Boolean(strongest?.[i]));
    });
    this.reveal(this.chips[selected?.findIndex(Boolean)]);
  }

  // Scrolls the words, but never the page, to a newly chosen one. The strongest sticks to the edge.
  reveal(chip) {
    if (chip === this.chosen || !(this.chosen = chip)) return;
    requestAnimationFrame(() => {
      const [own, box] = [chip, this.node].map((node) => node.getBoundingClientRect());
      if (own.top < box.top || own.bottom > box.bottom) this.node.scrollTop += (own.top + own.bottom - box.top - box.bottom) / 2 / getCssScale(this.node);
    });
  }
}

export class TablePane extends TextPane {
  write(table) {
    const headings = Object.keys(table);
    const cell = (heading, row) => {
      const value = table[heading][row];
      if (this.spec.math.includes(heading)) return el("td", {}, math(value));
      return el("td", {}, typeof value === "number" ? numberText(value) : prose(value));
    };
    const rows = Array.from(table[headings[0]] ?? [], (_, row) => el("tr", {}, headings.map((h) => cell(h, row))));
    const head = el("tr", {}, headings.map((heading) => el("th", { scope: "col" }, prose(heading))));
    this.node.replaceChildren(el("table", {}, el("thead", {}, head), el("tbody", {}, rows)));
  }
}

export class NotePane extends TextPane {
  write({ text = [] }) {
    this.node.replaceChildren(...text.map((paragraph) => el("p.note", {}, prose(paragraph))));
  }
}
