// @ts-check
// A list of checkboxes that can display the order in which they were checked.

import { el, prose } from "../util/dom.js";

/**
 * @param {string} legend
 * @param {string[][]} options  The name and label of each checkbox.
 * @param {(name: string, isChecked: boolean) => void} ontoggle
 */
export function createCheckboxList(legend, options, ontoggle) {
  const rows = options.map(([name, label]) => {
    const checkbox = el("input", { type: "checkbox", value: name, onchange: () => ontoggle(name, checkbox.checked) });
    const orderLabel = el("b", { "aria-hidden": true });
    return { name, checkbox, orderLabel, node: el("label", {}, checkbox, orderLabel, el("span", {}, prose(label))) };
  });
  const note = el("p.note", { "aria-live": "polite" });
  const list = el("div.ticks", {}, ...rows.map(({ node }) => node));
  return {
    node: el("fieldset", {}, el("legend", {}, legend), note, list),
    /**
     * @param {string[]} checkedNames
     * @param {string} noteText  The text above the list.
     */
    setChecked(checkedNames, noteText, isNumbered = false) {
      for (const { name, checkbox, orderLabel } of rows) {
        checkbox.checked = checkedNames.includes(name);
        orderLabel.textContent = isNumbered && checkbox.checked ? checkedNames.indexOf(name) + 1 : "";
      }
      if (note.dataset.words !== noteText) note.replaceChildren(...prose(noteText));
      note.dataset.words = noteText;
    },
  };
}
