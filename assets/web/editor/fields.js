// @ts-check
// The editor's text fields and buttons. Each has a `data-field`, used to restore its focus and to assign its error.

import { el, icon } from "../util/dom.js";

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {{kind?: string, field?: string, isDisabled?: boolean}} [options]
 */
export function renderButton(label, action, { kind = "action", field = label, isDisabled = false } = {}) {
  const onclick = (/** @type {MouseEvent} */ event) => event.detail > 1 || isDisabled || action();
  return el(`button.${kind}`, { type: "button", "data-field": field, "aria-disabled": isDisabled, onclick }, label);
}

/**
 * @param {string} iconName  An icon's name, or "up".
 * @param {string} label
 * @param {() => unknown} action
 * @param {{field?: string, isDisabled?: boolean}} [options]
 */
export function renderIconButton(iconName, label, action, { field = label, isDisabled = false } = {}) {
  // Ignore a double click's second click, which would delete the next item once it has moved under the pointer.
  const onclick = (/** @type {MouseEvent} */ event) =>
    isDisabled || (iconName === "close" && event.detail > 1) || action();
  const attributes = { "aria-label": label, title: label, "data-field": field, "aria-disabled": isDisabled, onclick };
  return el(
    `button.round.icon-${iconName}`,
    { type: "button", ...attributes },
    icon(iconName === "up" ? "down" : iconName),
  );
}

/** @param {string} field */
export const renderErrorMessage = (field) =>
  el("p.mistake", { id: `mistake-${field}`, "data-for": field, "aria-live": "polite" });

/**
 * Renders a textarea and its error message. `isSingleLine` forbids line breaks.
 * @param {string} field
 * @param {string} label
 * @param {string | undefined} value
 * @param {(text: string) => void} onchange
 * @param {{hint?: string, isSingleLine?: boolean, isLabelHidden?: boolean}} [options]
 */
export function renderTextField(
  field,
  label,
  value,
  onchange,
  { hint = "", isSingleLine = false, isLabelHidden = false } = {},
) {
  const textarea = el("textarea", {
    rows: isSingleLine ? 1 : 2,
    dir: "auto",
    placeholder: hint,
    "data-field": field,
    "aria-label": label,
    "aria-describedby": `mistake-${field}`,
    onkeydown: (/** @type {KeyboardEvent} */ event) => isSingleLine && event.key === "Enter" && event.preventDefault(),
    // The file parser treats a tab or other control character as a LaTeX command that has lost its backslash.
    oninput: () => onchange(textarea.value.replace(isSingleLine ? /\p{Cc}/gu : /[^\P{Cc}\n]/gu, " ")),
  });
  textarea.value = value ?? "";
  const control = isLabelHidden ? textarea : el("label", {}, el("span", {}, label), textarea);
  return el(isSingleLine ? "div.field.line" : "div.field", {}, control, renderErrorMessage(field));
}

/**
 * @param {string} title
 * @param {unknown[]} content
 */
export const renderSection = (title, ...content) => el("section", {}, el("h3", {}, title), ...content);

/** @param {unknown[]} content */
export const renderButtonRow = (...content) => el("div.buttons", {}, ...content);

/**
 * Sets `table[key]`, or deletes it if `value` is empty and the file format does not require `key`.
 * @param {Record<string, any>} table
 * @param {string} key
 * @param {any} value
 */
export function setOrDeleteKey(table, key, value) {
  const isEmpty = value === "" || value === false || value === undefined || value.length === 0;
  if (isEmpty && !["title", "text", "value"].includes(key)) delete table[key];
  else table[key] = value;
}
