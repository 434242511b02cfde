// @ts-check
// Paginates a scene's text. It flows through CSS columns of which one is visible, so the user never scrolls.

import { el, math } from "../util/dom.js";

/** @type {(node: ParentNode, selector: string) => HTMLElement[]} */
const queryAll = (node, selector) => /** @type {HTMLElement[]} */ ([...node.querySelectorAll(selector)]);

export class Paginator {
  /** @param {HTMLElement} story  As rendered by the lesson panel. */
  constructor(story) {
    this.story = story;
    this.reasons = queryAll(story, ".answers > li:not(.right) > .why").map((reason) => ({
      reason,
      parent: reason.parentElement,
    }));
    this.otherReasonsSection = el("section.others");
    for (const details of queryAll(story, "details.derivation")) {
      const [summary, ...lines] = details.children;
      story.append(el("section.derivation", {}, el("h3", {}, summary.textContent), lines));
      details.remove();
    }
    // A fraction in inline style would be too small to read.
    for (const node of queryAll(story, ".display > .math")) math(`\\displaystyle ${node.dataset.latex}`, node);
    for (const section of queryAll(story, ".explanation")) if (section.children.length < 2) section.remove();
  }

  /** The width of a column plus the column gap, in pixels. */
  get #pageStride() {
    return this.story.getBoundingClientRect().width + Number.parseFloat(getComputedStyle(this.story).columnGap);
  }

  /**
   * Returns the indices of the first and last pages that `element` occupies.
   * @param {Element | null} element
   */
  getPageRange(element) {
    const rects = [...(element?.getClientRects() ?? [])];
    if (!rects.length) return [0, 0];
    const origin = this.story.getBoundingClientRect().left - this.story.scrollLeft;
    return [rects[0], rects[rects.length - 1]].map(
      ({ left }) => Math.floor((left - origin + 2) / this.#pageStride) || 0,
    );
  }

  get lastPageIndex() {
    return Math.max(0, ...[...this.story.children].map((child) => this.getPageRange(child)[1]));
  }

  /** If the text overflows one page, the correct answer comes first, and each other section is a separate step. */
  paginateText() {
    const { story, otherReasonsSection } = this;
    const [question, explanation] = [".question", ".explanation"].map((selector) => queryAll(story, selector).at(0));
    otherReasonsSection.remove();
    for (const { reason, parent } of this.reasons) parent?.append(reason);
    for (const element of queryAll(story, ".apart, .spent")) element.classList.remove("apart", "spent");
    this.#fitFormulas();
    const isOverflowing = (/** @type {Element | undefined} */ element) => this.getPageRange(element ?? null)[1] > 0;
    if (isOverflowing(question) && this.reasons.length) this.#separateReasons(question);
    if (isOverflowing(question) && story.querySelector(".right")) {
      for (const questionText of queryAll(story, ".question > :not(.answers)")) questionText.classList.add("spent");
    }
    if (!(explanation && isOverflowing(explanation))) return;
    if (story.querySelector(".answers")) explanation.classList.add("apart");
    else question?.classList.add("spent");
  }

  /** @param {Element | undefined} question */
  #separateReasons(question) {
    const entries = this.reasons.map(({ reason, parent }) => {
      const [letter, text] = [...(parent?.firstElementChild?.children ?? [])].map((child) => child.cloneNode(true));
      return el("div", {}, el("p", {}, letter, text), reason);
    });
    this.otherReasonsSection.replaceChildren(el("h3", {}, "Why not the others"), ...entries);
    question?.after(this.otherReasonsSection);
  }

  /** A formula wraps at its = and + signs. It is scaled down if a segment is still wider than the column. */
  #fitFormulas() {
    for (const formula of queryAll(this.story, ".math")) {
      formula.style.fontSize = "";
      const availableWidth = /** @type {HTMLElement} */ (formula.closest("p, li, .display") ?? this.story).clientWidth;
      const maxSegmentWidth = Math.max(0, ...queryAll(formula, ".katex-base").map((segment) => segment.offsetWidth));
      if (maxSegmentWidth > availableWidth) formula.style.fontSize = `${(0.98 * availableWidth) / maxSegmentWidth}em`;
    }
  }

  /** @param {number} pageIndex */
  showPage(pageIndex) {
    this.story.scrollTo(pageIndex * this.#pageStride, 0);
  }
}
