// @ts-check
// The Share dialog: an author selects panes and controls, types a caption, previews the figure, and exports it.

import { currentLink, withKeys } from "../page/address.js";
import { openDialog } from "../util/dialog.js";
import { el } from "../util/dom.js";
import { hasData } from "../storage/persistence.js";
import { hasPainting } from "../simulation/pane.js";
import { isLoopback } from "../util/links.js";
import {
  getChangedKeys,
  formatElementSnippet,
  getSelectionKeys,
  getVisibleSelection,
  formatPythonSnippet,
  replaceLinkKeys,
  formatIframeSnippet,
} from "./selection.js";
import { Files } from "./files.js";
import { Preview } from "./preview.js";
import { createCheckboxList } from "./checkbox_list.js";

/** @typedef {import("./selection.js").FigureSelection} FigureSelection */

const root = document.documentElement;
export const publicUrl = root.dataset.publicUrl || new URL(".", location.href).href;
export const isLoopbackUrl = isLoopback(publicUrl);
const isSite = "site" in root.dataset;
export const LOOPBACK_ADVICE = `This address works only on this computer, so others cannot open it. To let them, ${
  isSite
    ? "put the site's directory on any web host."
    : "start the server with gibbslab serve --address 0.0.0.0 --public-url http://YOUR-ADDRESS:5006/"
}`;

const MAX_CAPTION_CHARACTERS = 2000;
/** The kinds of control for which an exported file can record every value. */
const RECORDABLE_KINDS = ["number", "playhead", "choice", "flag"];
/** The author's changes to the selection, by view. Unchanged fields follow the screen. */
const selectionDrafts = /** @type {Record<string, Partial<FigureSelection>>} */ ({});

/**
 * @param {string} label
 * @param {string} [accessibleName]  The name for screen readers.
 */
function createCopyRow(label, accessibleName = label) {
  const textarea = el("textarea", {
    readonly: true,
    rows: 1,
    wrap: "off",
    "aria-label": accessibleName,
    onfocus: () => textarea.select(),
  });
  const onclick = async () => {
    // The clipboard API exists on secure pages only, and a lecture hall is often plain HTTP.
    const isCopied = await (async () => navigator.clipboard.writeText(textarea.value))().then(
      () => true,
      () => textarea.select() || document.execCommand("copy"),
    );
    copyButton.textContent = isCopied ? "Copied" : "Select it";
  };
  const copyButton = el("button.action", {
    type: "button",
    "aria-label": `Copy: ${accessibleName}`,
    "aria-live": "polite",
    onclick,
  });
  return {
    node: el("div.copy-row", {}, el("span", {}, label), textarea, copyButton),
    /** @param {string} text */
    setText(text) {
      if (text === textarea.value) return;
      textarea.value = text;
      copyButton.textContent = "Copy";
    },
  };
}

/**
 * Returns the panes that have content at the current settings, with their current titles.
 * @param {any} figure
 * @returns {import("./files.js").PaneChoice[]}
 */
function getAvailablePanes({ view, stage: { result } }) {
  return view.choices.panes
    .filter((/** @type {string[]} */ [name]) => !result?.hidden.includes(name))
    .map((/** @type {string[]} */ [name, kind, title]) => {
      const fallbackTitle =
        kind === "controls" ? `Controls: ${name}` : name[0].toUpperCase() + name.slice(1).replace(/[-_]/g, " ");
      return { name, kind, title: (kind !== "lattice" && (result?.titles[name] || title)) || fallbackTitle };
    });
}

/**
 * Returns the applicable controls. For a control on the page, including under More, its visibility decides.
 * @param {any} figure
 * @returns {Record<string, {kind: string, label: string}>}
 */
function getApplicableControls({ view, board }) {
  const mountedNames = [view.main, view.more, ...Object.values(view.inline)].flat();
  const entries = view.choices.controls.flatMap((/** @type {string[]} */ [name, kind, label, wasApplicable]) => {
    const node = board.controls.get(name)?.node;
    const isApplicable = mountedNames.includes(name) ? node && !node.hidden : wasApplicable;
    return isApplicable ? [[name, { kind, label: (kind === "action" && node?.textContent) || label }]] : [];
  });
  return Object.fromEntries(entries);
}

/**
 * @param {any} page
 * @param {{label: string, onsubmit: (link: string) => void}} [lessonAction]  Replaces the button that adds a scene.
 */
export function openShare(
  page,
  lessonAction = { label: "Add to my lesson", onsubmit: (link) => page.shell.editorLauncher.addFigureScene(link) },
) {
  const { view } = page.figure;
  const controlsByName = getApplicableControls(page.figure);
  const viewKey = `${view.tab}/${view.id}`;
  const panes = getAvailablePanes(page.figure);
  const initialSelection = getVisibleSelection(page.figure, page.viewLink);
  const theme = root.dataset.theme === "light" ? "" : root.dataset.theme;
  const closeController = new AbortController();

  /** Returns the draft selection without the panes and controls that no longer apply. */
  function getSelection() {
    const selection = { ...initialSelection, ...selectionDrafts[viewKey] };
    const availablePanes = selection.panes.filter((name) => panes.some((pane) => pane.name === name));
    return {
      ...selection,
      panes: availablePanes.length ? availablePanes : initialSelection.panes,
      controls: selection.controls.filter((name) => controlsByName[name]),
    };
  }
  /** @param {string} link */
  const applySelection = (link) => replaceLinkKeys(link, getChangedKeys(getSelection(), initialSelection, link));
  /** A frame or file without `panes` shows every pane, so this link always has that key. */
  function getFigureLink() {
    const link = applySelection(page.viewLink);
    return replaceLinkKeys(link, { panes: getSelectionKeys(link).panes ?? `${view.subject}`, theme });
  }
  const getSceneLink = () => replaceLinkKeys(getFigureLink(), { theme: "" }).slice(1);
  const getFrameLink = () => replaceLinkKeys(getFigureLink(), { embed: "1" });
  /** @param {Partial<FigureSelection>} [changes]  If omitted, the draft is discarded. */
  function updateSelection(changes) {
    selectionDrafts[viewKey] = changes ? { ...selectionDrafts[viewKey], ...changes } : {};
    if (!changes) captionInput.value = initialSelection.caption;
    preview.isScrolledToBottom = Boolean(changes && !changes.panes);
    updateDialog();
  }
  /** @type {(listKey: "panes" | "controls") => (name: string, isChecked: boolean) => void} */
  const createToggleHandler = (listKey) => (name, isChecked) => {
    const names = getSelection()[listKey].filter((other) => other !== name);
    if (isChecked) names.push(name);
    if (listKey === "controls") return updateSelection({ controls: names });
    if (!names.length)
      return paneCheckboxes.setChecked([name], "A figure needs at least one pane. Tick another first.");
    // The layout determines the panes' positions, so the order of selection is ignored.
    const order = new Set([...initialSelection.panes, ...panes.map((pane) => pane.name)]);
    updateSelection({ panes: [...order].filter((paneName) => names.includes(paneName)) });
  };

  const paneCheckboxes = createCheckboxList(
    "Panes",
    panes.map(({ name, title }) => [name, title]),
    createToggleHandler("panes"),
  );
  const controlNames = [...new Set([...initialSelection.controls, ...Object.keys(controlsByName)])];
  const controlCheckboxes = createCheckboxList(
    "Controls, in the order that you tick them",
    controlNames.map((name) => [name, controlsByName[name].label]),
    createToggleHandler("controls"),
  );
  const captionInput = el("textarea", {
    rows: 1,
    maxlength: MAX_CAPTION_CHARACTERS,
    dir: "auto",
    placeholder: "Replaces the equation and sentence",
    oninput: () => updateSelection({ caption: captionInput.value }),
  });
  captionInput.value = getSelection().caption;
  const resetButton = el(
    "button.reset",
    { type: "button", onclick: () => updateSelection() },
    "Reset to what is on screen",
  );
  /** @type {[ReturnType<typeof createCopyRow>, () => string][]} */
  const copyFormats = [
    [createCopyRow("Link"), () => publicUrl + applySelection(withKeys({}, currentLink()))],
    [
      createCopyRow("Embed", "Embed in a web page"),
      () =>
        isSite
          ? formatElementSnippet(publicUrl, replaceLinkKeys(getFigureLink(), { theme: "" }))
          : formatIframeSnippet(publicUrl + getFrameLink(), `Gibbs Lab, ${view.title}`, preview.height),
    ],
    [createCopyRow("Python"), () => formatPythonSnippet(getFigureLink())],
    [createCopyRow("Lesson", "Lesson scene"), () => `link = "${getSceneLink()}"`],
    [
      createCopyRow("Command"),
      () =>
        `gibbslab export "${getFigureLink().slice(1)}"${view.tab === "custom" ? " --plugin FILE.py" : ""} -o ${files.stem}.html`,
    ],
  ];
  if (view.tab === "custom") copyFormats.splice(2, 1); // in Python, `show` takes the simulation and not a link
  function updateCopyRows() {
    for (const [row, getText] of copyFormats) row.setText(getText());
  }
  const preview = new Preview(getFrameLink(), updateCopyRows);
  const files = new Files(page, preview, closeController.signal);

  function updateDialog() {
    const selection = getSelection();
    const keys = getSelectionKeys(getFigureLink());
    const recordedControl = (keys.controls ? selection.controls : [view.slider]).find((name) =>
      RECORDABLE_KINDS.includes(controlsByName[name]?.kind),
    );
    const recordedControlText = recordedControl
      ? `only one control: “${controlsByName[recordedControl].label}”`
      : "no control";
    paneCheckboxes.setChecked(selection.panes, "");
    controlCheckboxes.setChecked(selection.controls, `A saved page will have ${recordedControlText}.`, true);
    resetButton.ariaDisabled = String(applySelection(page.viewLink) === page.viewLink);
    updateCopyRows();
    files.show(
      keys,
      panes.filter(({ name }) => selection.panes.includes(name)),
      controlsByName[recordedControl ?? ""]?.kind === "number",
    );
    preview.showLink(getFrameLink());
  }
  updateDialog();

  const eraseData = () => {
    dialog.close();
    page.sendMessage({ type: "erase" });
  };
  const submitToLesson = () => {
    dialog.close();
    lessonAction.onsubmit(getSceneLink());
  };
  const selectionSection = el("div.choices", {}, paneCheckboxes.node, controlCheckboxes.node);
  const captionSection = el("div.words-box", {}, el("label", {}, el("b", {}, "Caption"), captionInput), resetButton);
  const notes = [
    el(
      "p.note",
      {},
      "These hold your settings and typed text, but not your own pictures, drawings or tables. A simulation starts afresh.",
    ),
    isLoopbackUrl &&
      el("details.note", {}, el("summary", {}, "Links here work only on this computer"), LOOPBACK_ADVICE),
    (hasData() || hasPainting()) &&
      el(
        "p.note",
        {},
        `Your data is kept in this browser, and ${isSite ? "never leaves it" : "on the server only while this page is open"}. `,
        el("button.reset", { type: "button", onclick: eraseData }, "Forget my data"),
      ),
  ];
  const copySection = el("section.copies", {}, el("h3", {}, "Copy"), ...copyFormats.map(([row]) => row.node), notes);
  const heading = el("h3", {}, "Preview ", el("span", {}, "at a blog’s width, 700 pixels"));
  const dialog = openDialog(
    "Share",
    el("div.side", {}, selectionSection, captionSection, copySection),
    el("div.side", {}, el("section.result", {}, heading, preview.node), files.node),
  );
  dialog.classList.add("share");
  const lessonButton = el(
    "button.action.primary.to-lesson",
    { type: "button", onclick: submitToLesson },
    lessonAction.label,
  );
  dialog.querySelector(".sheet-head h2").after(lessonButton);
  dialog.addEventListener("close", () => {
    closeController.abort();
    preview.resizeObserver.disconnect();
  });
}
