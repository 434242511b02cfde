// @ts-check
// Share's downloads: the figure as HTML, GIF or CSV, and a single pane as PNG or SVG.

import { el, save } from "../util/dom.js";
import { renderPng, renderSvg } from "../figure/snapshots.js";
import { renderGif } from "./animation.js";

/** @typedef {{name: string, kind: string, title: string}} PaneChoice */

export class Files {
  #status = el("p.note", { role: "status" });
  #paneSelect = el("select", { "aria-label": "Picture to save", onchange: () => this.#updatePaneButtons() });
  #keys = /** @type {import("./selection.js").SelectionKeys} */ ({});
  #panes = /** @type {PaneChoice[]} */ ([]);
  #caption = "";

  /**
   * @param {any} page
   * @param {import("./preview.js").Preview} preview
   * @param {AbortSignal} signal  Aborted when the dialog closes.
   */
  constructor(page, preview, signal) {
    const { view, stage } = page.figure;
    this.stem = `gibbslab-${view.tab}-${view.id}`;
    /** @param {string} kind */
    const requestExport = (kind) => {
      const body = JSON.stringify({ ...stage.panes.get("lattice")?.drawing.onScreen(), figure: this.#keys });
      return page.session.sendRequest(`export/${kind}`, body, signal);
    };
    /** @type {(label: string, kind: string) => HTMLElement} */
    const createExportButton = (label, kind) =>
      this.#createButton(label, kind, false, async () => {
        const response = await requestExport(kind);
        return [await response.blob(), response.headers.get("X-Remark")];
      });
    /** @type {(kind: string, render: typeof renderPng) => HTMLElement} */
    const createPaneButton = (kind, render) =>
      this.#createButton(kind.toUpperCase(), kind, true, async () => {
        const name = this.#paneSelect.value;
        return [await render(stage.panes.get(name) ?? (await preview.waitForPane(name)), this.#caption)];
      });
    const gifButton = this.#createButton("Animation (GIF)", "gif", false, async () => {
      const gif = await renderGif(await requestExport("animation"), stage.page);
      return [gif, gif.size < 1e6 ? `${(gif.size / 1e3).toFixed(1)} kB` : `${(gif.size / 1e6).toFixed(1)} MB`];
    });
    this.htmlButton = createExportButton("", "html");
    this.pngButton = createPaneButton("png", renderPng);
    this.svgButton = createPaneButton("svg", renderSvg);
    this.paneExportRow = el("div.buttons", {}, this.#paneSelect, this.pngButton, this.svgButton);
    const buttons = [this.htmlButton, gifButton, createExportButton("Data (CSV)", "csv")];
    this.#status.textContent = `Files work without a server, and include your own text and pictures.${
      stage.panes.has("lattice") ? " The CSV is of the lattice on screen; a page or a GIF holds a new recording." : ""
    }`;
    this.node = el(
      "section.files",
      {},
      el("h3", {}, "Save"),
      el("div.buttons", {}, buttons),
      this.paneExportRow,
      this.#status,
    );
  }

  /**
   * @param {import("./selection.js").SelectionKeys} keys
   * @param {PaneChoice[]} panes  The selected panes.
   * @param {boolean} hasSlider  Whether a saved page will have a slider.
   */
  show(keys, panes, hasSlider) {
    this.htmlButton.textContent = `Page ${hasSlider ? "with a slider " : ""}(HTML)`;
    this.#keys = keys;
    this.#caption = (panes.length === 1 && keys.caption) || ""; // the caption may refer to other panes
    this.#panes = panes.filter(({ kind }) => kind === "plot" || kind === "lattice");
    const { value } = this.#paneSelect;
    this.#paneSelect.replaceChildren(
      ...this.#panes.map(({ name, title }) => new Option(title, name, false, name === value)),
    );
    this.paneExportRow.hidden = !this.#panes.length;
    this.#updatePaneButtons();
  }

  #updatePaneButtons() {
    const pane = this.#panes[this.#paneSelect.selectedIndex];
    for (const button of [this.pngButton, this.svgButton]) button.ariaLabel = `${button.textContent} of ${pane?.title}`;
    this.svgButton.hidden = pane?.kind !== "plot";
  }

  /**
   * @param {string} label
   * @param {string} kind
   * @param {boolean} isPaneExport
   * @param {() => Promise<any[]>} createFile  Returns the blob and an optional remark.
   */
  #createButton(label, kind, isPaneExport, createFile) {
    const onclick = async () => {
      if (button.ariaDisabled) return;
      const name = `${this.stem}${isPaneExport ? `-${this.#paneSelect.value}` : ""}.${kind}`;
      button.ariaDisabled = "true"; // `disabled` would lose the keyboard focus
      this.#status.textContent = `Making ${name}…`;
      try {
        const [blob, remark] = await createFile();
        save(blob, name);
        this.#status.textContent = `Saved ${name}${remark ? ` (${remark})` : ""}.`;
      } catch (/** @type {any} */ error) {
        const cause = error instanceof TypeError ? "the server could not be reached" : error.message;
        this.#status.replaceChildren(el("span.warning", { role: "alert" }, `Nothing was saved: ${cause}.`));
      }
      button.ariaDisabled = null;
    };
    const button = el("button.action", { type: "button", onclick }, label);
    return button;
  }
}
