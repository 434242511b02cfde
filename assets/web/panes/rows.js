// @ts-check
// Shows a file's lines as parsed. A row can be excluded, or selected as the first data row.

import { el } from "../util/dom.js";
import { getCssScale } from "../util/geometry.js";

/** @typedef {Record<string, any[]>} Table */

export class RowsPane {
  /**
   * @param {HTMLElement} body
   * @param {{name: string, title: string}} spec
   * @param {{live: boolean, send: (event: string, fields: object) => void}} host
   */
  constructor(body, spec, host) {
    this.spec = spec;
    this.host = host;
    this.selectedLine = 0;
    this.node = el("div.scroller", { tabindex: 0, role: "group", "aria-label": spec.title });
    body.append(this.node);
  }

  /**
   * @param {Record<string, Table>} tables
   * @param {Set<string>} changed
   */
  show(tables, changed) {
    const table = tables[this.spec.name];
    if (!table || !changed.has(this.spec.name)) return;
    const focusedLabel = this.node.querySelector(":focus")?.getAttribute("aria-label");
    const headerCells = ["Line", "x", "y", "Use"].map((heading) => el("th", { scope: "col" }, heading));
    const rows = table.line.map((_, rowIndex) => this.renderRow(table, rowIndex));
    this.node.replaceChildren(el("table.lines", {}, el("thead", {}, el("tr", {}, headerCells)), el("tbody", {}, rows)));
    this.node.querySelector(`[aria-label="${focusedLabel}"]`)?.focus({ preventScroll: true });
    const selectedIndex = table.selected.indexOf(true);
    if (selectedIndex >= 0 && table.line[selectedIndex] !== this.selectedLine)
      requestAnimationFrame(() => this.scrollToRow(rows[selectedIndex]));
    this.selectedLine = table.line[selectedIndex];
  }

  /**
   * @param {Table} table
   * @param {number} rowIndex
   */
  renderRow({ line, state, reason, text, x, y, gap, selected }, rowIndex) {
    /** @type {(event: string, label: string) => object} */
    const getControlAttributes = (event, label) => ({
      "aria-label": `${label} line ${line[rowIndex]}`,
      disabled: !this.host.live,
      onclick: () => this.host.send(event, { index: line[rowIndex] }),
    });
    const lineButton = el(
      "button",
      { type: "button", ...getControlAttributes("start", "Start the data at") },
      String(line[rowIndex]),
    );
    const checkbox = el("input", {
      type: "checkbox",
      checked: state[rowIndex] === "used",
      ...getControlAttributes("toggle", "Use"),
    });
    const isParsed = state[rowIndex] === "used" || state[rowIndex] === "unticked";
    const cells = isParsed
      ? [el("td", {}, x[rowIndex]), el("td", {}, y[rowIndex]), el("td", {}, el("label", {}, checkbox))]
      : [
          el(
            "td",
            { colspan: 3, title: text[rowIndex] },
            el("span", {}, text[rowIndex] || `${x[rowIndex]} ${y[rowIndex]}`),
          ),
        ];
    if (reason[rowIndex]) cells[0].append(el("small", {}, `Left out: ${reason[rowIndex]}`));
    const classNames = [state[rowIndex], gap[rowIndex] && "after-gap", selected[rowIndex] && "selected"]
      .filter(Boolean)
      .join(".");
    return el(`tr.${classNames}`, {}, el("td", {}, lineButton), cells);
  }

  /**
   * Scrolls the list, but never the page.
   * @param {HTMLElement} row
   */
  scrollToRow(row) {
    const [rowRect, listRect] = [row, this.node].map((node) => node.getBoundingClientRect());
    if (rowRect.top < listRect.top + rowRect.height || rowRect.bottom > listRect.bottom) {
      this.node.scrollTop += (rowRect.top - listRect.top - listRect.height / 2) / getCssScale(this.node);
    }
  }
}
