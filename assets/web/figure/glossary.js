// @ts-check
// Shows a symbol's definition on a tap, a hover or an arrow key. app/figures/glossary.py sends a view's entries.

import { el, iconButton, math, prose } from "../util/dom.js";

const TAP_RADIUS_PX = 22;
const MARGIN_PX = 8;
const ARROW_KEY_DIRECTIONS = /** @type {Record<string, number>} */ ({ ArrowRight: 1, ArrowLeft: -1 });

/** @param {HTMLElement} node */
const getEntryIndices = (node) => String(node.dataset.symbol).split(" ").map(Number);

export class Glossary {
  /** @type {HTMLElement | undefined} The element that the tooltip points at. */
  #anchor;
  /** A tooltip opened by a click or a key stays open when the mouse leaves. */
  #isPinned = false;
  #symbolIndex = 0;
  #listenerController = new AbortController();

  /**
   * @param {HTMLElement} container
   * @param {{entries: [string, string, string, boolean][], index: Record<string, number>, tex: string, text: string}} data
   */
  constructor(container, { entries, index, tex, text }) {
    this.container = container;
    this.entries = entries;
    this.indexBySymbol = index;
    this.latexPattern = new RegExp(tex, "g");
    this.textPattern = new RegExp(text, "g");
    this.tooltip = el("div.tip", { popover: "manual" });
    this.node = el("div.tips", { "aria-live": "polite" }, this.tooltip);
    this.button = iconButton("ask", "Explain the symbols", () =>
      this.#anchor === this.button
        ? this.#closeTooltip()
        : this.#openTooltip(this.button, [...this.#findVisibleSymbols().keys()], true),
    );
    this.button.classList.add("ask");

    /** @type {(node: EventTarget, type: string, listener: (event: any) => unknown) => void} */
    const addListener = (node, type, listener) =>
      node.addEventListener(type, listener, { capture: true, signal: this.#listenerController.signal });
    addListener(this.button, "focus", (event) => {
      if (event.relatedTarget !== this.tooltip && this.button.matches(":focus-visible")) this.#selectSymbol(0);
    });
    addListener(container, "focusout", ({ target, relatedTarget }) => {
      const glossaryNodes = [this.button, this.tooltip];
      if (glossaryNodes.includes(target) && !glossaryNodes.includes(relatedTarget)) this.#closeTooltip();
    });
    addListener(this.button, "keydown", (event) => {
      if (!ARROW_KEY_DIRECTIONS[event.key]) return;
      event.preventDefault();
      event.stopPropagation(); // otherwise a presentation would advance its page
      this.#selectSymbol(this.#symbolIndex + ARROW_KEY_DIRECTIONS[event.key]);
    });
    addListener(container, "pointermove", (event) => {
      if (this.#isPinned || event.buttons || event.pointerType === "touch") return;
      const symbolNode = this.#findNearestSymbol(event, 2);
      if (!symbolNode) this.#closeTooltip();
      else if (symbolNode !== this.#anchor) this.#openTooltip(symbolNode, getEntryIndices(symbolNode), false);
    });
    addListener(container, "pointerleave", () => this.#isPinned || this.#closeTooltip());
    addListener(container, "click", (event) => {
      const symbolNode = !event.target.closest("button, input") && this.#findNearestSymbol(event, TAP_RADIUS_PX);
      if (!symbolNode) return;
      event.preventDefault(); // a click on a symbol in a checkbox's label must not toggle the checkbox
      this.#openTooltip(symbolNode, getEntryIndices(symbolNode), true);
    });
    addListener(window, "pointerdown", (event) => {
      if (!event.composedPath().some((/** @type {Node} */ node) => node === this.tooltip || node === this.button))
        this.#closeTooltip();
    });
    addListener(this.tooltip, "click", () => this.#closeTooltip()); // on a phone the list covers most of the screen
    addListener(window, "keydown", (event) => event.key === "Escape" && this.#closeTooltip());
    addListener(window, "scroll", () => this.#positionTooltip());
    addListener(window, "resize", () => this.#positionTooltip());
  }

  /**
   * Returns `latex` with its symbols marked. An operator gets no braces, which would remove its spacing.
   * @param {string} latex
   */
  tex(latex) {
    return latex.replace(this.latexPattern, (match, symbol) => {
      if (!symbol) return match;
      const markedLatex = `\\htmlData{symbol=${this.indexBySymbol[symbol]}}{${match}}`;
      return this.entries[this.indexBySymbol[symbol]][3] && symbol !== "\\top" ? markedLatex : `{${markedLatex}}`;
    });
  }

  /** @param {string} text */
  #matchSymbols = (text) => [...text.matchAll(this.textPattern)].filter((match) => match[1]);

  /**
   * Returns the `data-symbol` value for a hit target over canvas text, or "" if `text` has no symbol.
   * @param {string} text
   */
  getSymbolAttribute = (text) =>
    [...new Set(this.#matchSymbols(text).map(([symbol]) => this.indexBySymbol[symbol]))].join(" ");

  /**
   * Like `prose`, with the symbols marked.
   * @param {string} text
   */
  prose(text) {
    let end = 0;
    const parts = this.#matchSymbols(text).flatMap(({ 0: symbol, index }) => {
      const precedingNodes = prose(text.slice(end, index));
      end = index + symbol.length;
      return [...precedingNodes, el("span", { "data-symbol": this.indexBySymbol[symbol] }, prose(symbol))];
    });
    return [...parts, ...prose(text.slice(end))];
  }

  /**
   * Marks the symbols in `nodes`, which `math` or `prose` has already rendered.
   * @param {Iterable<HTMLElement>} nodes
   */
  markNodes(nodes) {
    for (const node of nodes) {
      if (node.dataset.latex) {
        if (!node.dataset.latex.includes("\\htmlData")) math(this.tex(node.dataset.latex), node);
      } else if (!node.querySelector(":not(sub)")) {
        const text = [...node.childNodes]
          .map((child) => (child.nodeName === "SUB" ? "_" : "") + child.textContent)
          .join("");
        if (this.getSymbolAttribute(text)) node.replaceChildren(...this.prose(text));
      }
    }
  }

  /** @param {Element} root */
  #findMarkedNodes = (root) =>
    /** @type {HTMLElement[]} */ ([...root.querySelectorAll("[data-symbol]")]).filter((node) => node.offsetParent);

  /** Returns the first visible element of each symbol by entry index, starting with the equation's. */
  #findVisibleSymbols() {
    const nodesByEntry = new Map();
    for (const node of [/** @type {Element} */ (this.button.parentNode), this.container].flatMap(
      this.#findMarkedNodes,
    )) {
      for (const entryIndex of getEntryIndices(node))
        if (!nodesByEntry.has(entryIndex)) nodesByEntry.set(entryIndex, node);
    }
    return nodesByEntry;
  }

  /**
   * Returns the nearest symbol within `radiusPx` in the same line of text. A letter is far smaller than a fingertip.
   * @param {MouseEvent} event
   * @param {number} radiusPx
   */
  #findNearestSymbol({ target, clientX, clientY }, radiusPx) {
    const targetNode = /** @type {HTMLElement} */ (target);
    if (targetNode.matches(".on-canvas")) return targetNode;
    const line = targetNode.closest(".equation, .top, .label, .mark, figcaption, td, th, p");
    if (line) this.markNodes(line.querySelectorAll(".lattice-readings b")); // updated too often to mark eagerly
    let [nearestNode, minDistance] = /** @type {[HTMLElement | undefined, number]} */ ([undefined, Infinity]);
    for (const node of line ? this.#findMarkedNodes(line) : []) {
      const { x, y, width, height } = node.getBoundingClientRect();
      const [dx, dy] = [Math.abs(clientX - x - width / 2), Math.abs(clientY - y - height / 2)];
      const gap = Math.hypot(Math.max(dx - width / 2, 0), Math.max(dy - height / 2, 0));
      const distance = gap + Math.hypot(dx, dy) / 100;
      if (gap <= radiusPx && distance < minDistance) [nearestNode, minDistance] = [node, distance];
    }
    return nearestNode;
  }

  /** @param {number} symbolIndex */
  #selectSymbol(symbolIndex) {
    const symbols = [...this.#findVisibleSymbols()];
    if (!symbols.length) return;
    this.#symbolIndex = (symbolIndex + symbols.length) % symbols.length;
    const [entryIndex, node] = symbols[this.#symbolIndex];
    node.scrollIntoView({ block: "nearest", inline: "nearest" });
    this.#openTooltip(node, [entryIndex], true);
  }

  /**
   * @param {HTMLElement} anchor
   * @param {number[]} entryIndices
   * @param {boolean} isPinned
   */
  #openTooltip(anchor, entryIndices, isPinned) {
    this.#closeTooltip();
    this.#anchor = anchor;
    this.#isPinned = isPinned;
    anchor.classList.add("asked");
    const rows = entryIndices.map((entryIndex) => {
      const [latex, name, description] = this.entries[entryIndex];
      return el("div", {}, math(latex), el("span", {}, el("b", {}, name), " ", prose(description)));
    });
    this.tooltip.replaceChildren(...(rows.length ? rows : ["This figure has no symbols."]));
    this.tooltip.classList.toggle("list", anchor === this.button);
    this.tooltip.tabIndex = anchor === this.button ? 0 : -1; // a long list scrolls
    this.tooltip.showPopover?.();
    this.#positionTooltip();
  }

  /** Positions the tooltip above its anchor if it fits there, and always inside the viewport. */
  #positionTooltip() {
    if (!this.#anchor?.isConnected) return;
    const { x, top, bottom, width } = this.#anchor.getBoundingClientRect();
    const { offsetWidth, offsetHeight, style } = this.tooltip;
    /** @type {(position: number, maxPosition: number) => string} */
    const clampToViewport = (position, maxPosition) =>
      `${Math.max(MARGIN_PX, Math.min(position, maxPosition - MARGIN_PX))}px`;
    const topIfAbove = top - offsetHeight - MARGIN_PX;
    style.left = clampToViewport(x + (width - offsetWidth) / 2, document.documentElement.clientWidth - offsetWidth);
    style.top = clampToViewport(topIfAbove < MARGIN_PX ? bottom + MARGIN_PX : topIfAbove, innerHeight - offsetHeight);
  }

  #closeTooltip() {
    if (!this.#anchor) return;
    if (this.tooltip.matches(":focus")) this.button.focus();
    this.#anchor?.classList.remove("asked");
    this.#anchor = undefined;
    this.#isPinned = false;
    this.tooltip.replaceChildren();
    if (this.tooltip.isConnected) this.tooltip.hidePopover?.();
  }

  destroy() {
    this.#closeTooltip();
    this.#listenerController.abort();
  }
}
