// @ts-check
// The whole lab's tab bar, view buttons and bridge buttons, on the lab's page or in a Panel component.

import { el, prose } from "../util/dom.js";

export class Navigation {
  /** @param {import("./figure_controller.js").FigureController} controller */
  constructor(controller) {
    this.controller = controller;
    this.tabs = /** @type {HTMLElement[]} */ ([...controller.context.scope.querySelectorAll("[role=tab]")]);
    for (const [index, tab] of this.tabs.entries()) {
      tab.onclick = () => controller.sendMessage({ type: "open", tab: tab.dataset.tab });
      tab.onkeydown = (event) => {
        const targets = { ArrowLeft: index - 1, ArrowRight: (index + 1) % this.tabs.length, Home: 0, End: -1 };
        if (!(event.key in targets)) return;
        const target = this.tabs.at(targets[/** @type {keyof typeof targets} */ (event.key)]);
        event.preventDefault();
        event.stopPropagation();
        target?.focus();
        target?.click();
      };
    }
  }

  /** @param {{tab: string, id: string, views: [string, string][]}} view */
  showView({ tab, id, views }) {
    const { context } = this.controller;
    for (const button of this.tabs) {
      const isSelected = button.dataset.tab === tab;
      const bar = /** @type {HTMLElement} */ (button.parentNode);
      Object.assign(button, { ariaSelected: isSelected, tabIndex: isSelected ? 0 : -1 });
      if (isSelected) bar.scrollLeft = button.offsetLeft + (button.offsetWidth - bar.clientWidth) / 2;
    }
    context.getElement("view").setAttribute("aria-labelledby", `tab-${tab}`);
    const group = context.getElement("views");
    const hadFocus = group.contains(context.scope.activeElement);
    const buttons = views.map(([view, title]) => {
      const onclick = () => this.controller.sendMessage({ type: "open", tab, view });
      return el("button", { type: "button", "aria-pressed": view === id, "data-view": view, onclick }, title);
    });
    group.replaceChildren(...buttons);
    if (hadFocus) buttons.find((button) => button.dataset.view === id).focus();
  }

  /**
   * Gives Start its own layout, in which each pane's title opens that pane's tab.
   * @param {boolean} isStart
   */
  setStartLayout(isStart) {
    const { context, figure } = this.controller;
    context.root.classList.toggle("at-start", isStart);
    for (const { spec, title } of isStart ? figure.stage.panes.values() : []) {
      const onclick = () => this.controller.sendMessage({ type: "open", tab: spec.leads });
      const button = el("button.onward", { type: "button", onclick });
      title.replaceWith(button);
      button.append(title, " →");
    }
  }

  /** @param {import("../transport/protocol.js").Reply["bridges"]} bridges */
  showBridges(bridges = []) {
    const { figure } = this.controller;
    const signature = JSON.stringify(bridges);
    if (signature === figure.bridgeSignature) return;
    figure.bridgeSignature = signature;
    const buttons = bridges.map(({ index, label, kind }) => {
      const onclick = () => this.controller.sendViewMessage({ type: "bridge", index });
      const badge = el(`span.badge.${kind}`, {}, kind);
      return el("button.bridge", { type: "button", onclick }, el("span", {}, prose(label)), badge);
    });
    figure.bridges.replaceChildren(...buttons);
  }
}

/** @param {any} view */
export const isStartView = ({ tab, id, details, chosen }) =>
  tab === "start" && id === "five" && details === "open" && !chosen;
