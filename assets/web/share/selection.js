// @ts-check
// An author's selection of a view's panes and controls, and its serialization in each output format.

import { parseLink } from "../util/links.js";

/** @typedef {{panes: string[], controls: string[], caption: string}} FigureSelection */
/** @typedef {{panes?: string, controls?: string, caption?: string}} SelectionKeys  As serialized in a link. */

// Resizes the iframe in the host page to its content's height. Without it the iframe keeps its initial height.
const RESIZE_SCRIPT =
  '<script>addEventListener("message",e=>{if(e.data?.type=="gibbslab:height")' +
  'for(const f of document.querySelectorAll("iframe"))if(f.contentWindow==e.source)f.style.height=e.data.height+"px"})</script>';

/**
 * Returns the selection on screen. The view's slider comes first, as in an export without `controls`.
 * @param {any} figure
 * @param {string} link
 * @returns {FigureSelection}
 */
export function getVisibleSelection({ view, stage, board }, link) {
  /** @type {string[]} */
  const mainControls = view.main.filter(
    (/** @type {string} */ name) => board.controls.get(name)?.node.hidden === false,
  );
  return {
    panes: view.subject.filter((/** @type {string} */ name) => !stage.result?.hidden.includes(name)),
    controls: getSelectionKeys(link).controls
      ? mainControls
      : mainControls.sort((a, b) => Number(b === view.slider) - Number(a === view.slider)),
    caption: view.caption,
  };
}

/**
 * Returns the keys that the differences from `initialSelection` add to the page's `link`.
 * @param {FigureSelection} selection
 * @param {FigureSelection} initialSelection
 * @param {string} link
 */
export function getChangedKeys(selection, initialSelection, link) {
  /** @type {SelectionKeys} */
  const keys = {};
  if (`${selection.panes}` !== `${initialSelection.panes}`) keys.panes = `${selection.panes}`;
  // Replacing `panes=all` would restore the default controls, which differ from the selected ones.
  if (
    `${selection.controls}` !== `${initialSelection.controls}` ||
    (keys.panes && getSelectionKeys(link).panes === "all")
  ) {
    keys.controls = `${selection.controls}`.replaceAll("do:", "") || "none";
  }
  if (selection.caption.trim() !== initialSelection.caption) keys.caption = selection.caption.trim();
  return keys;
}

/**
 * @param {string} link
 * @returns {SelectionKeys}
 */
export function getSelectionKeys(link) {
  const entries = [...parseLink(link)];
  return Object.fromEntries(entries.filter(([key]) => ["panes", "controls", "caption"].includes(key)));
}

/**
 * Returns `link` with `keys` replaced; a key with an empty value is removed. The caption goes in the fragment.
 * Quotes, backslashes and similar characters are escaped, so the link is valid in any language's string literal.
 * @param {string} link
 * @param {Record<string, string | undefined>} keys
 */
export function replaceLinkKeys(link, keys) {
  const [query, fragment = ""] = link.slice(1).split("#");
  const parts = [query, fragment].map((text, isFragment) => {
    const unchangedPairs = text.split("&").filter((pair) => pair && !(pair.split("=")[0] in keys));
    const newEntries = Object.entries(keys).filter(
      ([key, value]) => value && (key === "caption") === Boolean(isFragment),
    );
    const newPairs = `${new URLSearchParams(/** @type {string[][]} */ (newEntries))}`.replaceAll("%2C", ",");
    return [...unchangedPairs, newPairs].filter(Boolean).join("&");
  });
  return `?${parts.filter(Boolean).join("#")}`;
}

/**
 * @param {string} url
 * @param {string} title
 * @param {number} height
 */
export function formatIframeSnippet(url, title, height) {
  const frame = Object.assign(document.createElement("iframe"), { src: url, title, loading: "lazy" });
  frame.setAttribute("style", `width:100%;height:${height}px;border:0`);
  return `${frame.outerHTML}\n${RESIZE_SCRIPT}`;
}

/**
 * A JSON string is also a valid Python literal, so the caption stays readable.
 * @param {string} link
 */
export function formatPythonSnippet(link) {
  const keys = Object.entries(getSelectionKeys(link));
  const baseLink = replaceLinkKeys(link, Object.fromEntries(keys.map(([key]) => [key, ""]))).slice(1);
  return `gibbslab.show("${baseLink}"${keys.map(([key, value]) => `, ${key}=${JSON.stringify(value)}`).join("")})`;
}

/**
 * Returns the HTML that embeds a live figure from the static site at `url`.
 * @param {string} url
 * @param {string} link
 */
export function formatElementSnippet(url, link) {
  const script = Object.assign(document.createElement("script"), { type: "module", src: `${url}gibbslab.js` });
  const figure = document.createElement("gibbs-figure");
  figure.setAttribute("link", link.slice(1));
  return `${script.outerHTML}\n${figure.outerHTML}`;
}
