// A modal sheet that removes itself when it closes.

import { el, iconButton } from "./dom.js";

const DOUBLE_CLICK_MS = 500;

// The second half of a double click would land on whatever the dialog had covered, and might paint on it.
export function shield({ clientX, clientY }) {
  const cover = el("div", { style: `position:fixed;z-index:9;left:${clientX - 20}px;top:${clientY - 20}px;width:40px;height:40px` });
  document.body.append(cover);
  setTimeout(() => cover.remove(), DOUBLE_CLICK_MS);
}

export function openDialog(title, ...content) {
  let pressed = null; // a selection that is dragged past the edge also ends in a click outside
  const dialog = el("dialog", {
    "aria-label": title,
    onclose: () => dialog.remove(),
    onpointerdown: ({ target }) => (pressed = target),
    onclick: (event) => {
      if (event.target === dialog && pressed === dialog) dialog.close();
      if (event.detail && !dialog.open) shield(event);
    },
  }, el("div.sheet", {}, el("div.sheet-head", {}, el("h2", {}, title), iconButton("close", "Close", () => dialog.close())), ...content));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
