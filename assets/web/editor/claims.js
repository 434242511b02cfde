// @ts-check
// The form section for a scene's claims. Python lists the numbers and sets tolerances, as `check` computes them.

import { el, numberText, prose } from "../util/dom.js";
import {
  renderButton,
  renderErrorMessage,
  renderSection,
  setOrDeleteKey,
  renderButtonRow,
  renderTextField,
  renderIconButton,
} from "./fields.js";
import { decodeNumbers } from "./python_client.js";

/** @typedef {import("./draft.js").Table} Table */
/** @typedef {import("./editor.js").Editor} Editor */

/** @param {unknown} value */
function formatValue(value) {
  const decodedValue = decodeNumbers(value);
  return typeof decodedValue === "number" ? numberText(decodedValue, 5) : String(decodedValue);
}

/** @param {string} name */
const formatNumberName = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/**
 * Computes a claim, then calls `insertClaim` on the scene that was open when the request was sent.
 * @param {Editor} editor
 * @param {string} link
 * @param {string} number
 * @param {(table: Table, claim: Table) => string} insertClaim  Returns the field to focus.
 */
async function computeClaim(editor, link, number, insertClaim) {
  const { key } = editor.scene;
  editor.showStatus(`Computing ${number}, under several seeds if it has one…`);
  const { claim, remark, mistake } = await editor.pythonClient.sendCachedRequest({ ask: "claim", link, number });
  editor.showStatus(mistake ?? remark);
  if (mistake) return;
  let field = "";
  editor.draft.updateLesson(({ scenes }) => {
    const scene = scenes.find((candidate) => candidate.key === key);
    if (scene) field = insertClaim(scene.table, claim);
  });
  // Keep the focus if the author has resumed typing or opened another scene during the request.
  editor.renderPanel(document.activeElement?.matches("textarea") || editor.scene?.key !== key ? undefined : field);
}

/** @type {(editor: Editor, table: Table, claim: Table, index: number) => HTMLElement} */
function renderClaimCard(editor, { run }, { number, value, tolerance = 0, says, before, at }, index) {
  const field = `claim.${index}`;
  /** @type {(key: string, newValue: unknown) => void} */
  const setClaimField = (key, newValue) =>
    editor.editSceneText((table) => table.claim?.[index] && setOrDeleteKey(table.claim[index], key, newValue));
  const onchange = () => {
    const newTolerance = Number(toleranceInput.value);
    if (toleranceInput.value.trim() && Number.isFinite(newTolerance) && newTolerance >= 0)
      return setClaimField("tolerance", newTolerance);
    editor.services.showNotice("A tolerance must be a number of 0 or more, such as 0.01.");
    toleranceInput.value = decodeNumbers(editor.scene.table.claim[index].tolerance ?? 0);
  };
  const toleranceInput = el("input.value", {
    type: "text",
    value: decodeNumbers(tolerance),
    "aria-label": `Tolerance of ${number}`,
    "data-field": `${field}.tolerance`,
    onchange,
  });
  const recomputeClaim = async () => {
    const scene = await editor.fetchSceneLinks();
    if (!scene) return;
    await computeClaim(editor, scene.claims[index].link, number, (table, claim) => {
      const oldClaim = table.claim?.[index];
      if (oldClaim?.number === number) table.claim[index] = { ...oldClaim, tolerance: undefined, ...claim };
      return `${field}.says`;
    });
  };
  const timingLabel = at ? `at ${at}` : run && (before ? "before the experiment" : "after the experiment");
  return el(
    "li.card",
    {},
    el(
      "div.card-head",
      {},
      el("span", {}, el("b", {}, number), timingLabel && el("small", {}, ` ${timingLabel}`)),
      renderIconButton("close", `Delete the claim on ${number}`, () => editor.removeSceneItem("claim", index)),
    ),
    renderTextField(`${field}.says`, `What ${number} is called`, says, (text) => setClaimField("says", text), {
      isSingleLine: true,
      isLabelHidden: true,
      hint: "What students read before the number",
    }),
    el("p.amount", {}, `= ${formatValue(value)}`, typeof decodeNumbers(value) === "number" && [" ± ", toleranceInput]),
    renderErrorMessage(field),
    editor.feedback.createDynamicSection(({ checkResult }) => [
      checkResult?.claims?.[index]?.holds === false &&
        renderButtonRow(renderButton("Use the figure’s value", recomputeClaim, { field: `${field}.again` })),
    ]),
  );
}

/**
 * @param {Editor} editor
 * @param {Table} table
 */
export function renderClaimsSection(editor, table) {
  const numberList = el("div.numbers");
  /** @param {boolean} isBeforeExperiment */
  const showNumberPicker = async (isBeforeExperiment) => {
    const scene = await editor.fetchSceneLinks();
    if (!scene) return;
    const link = (!isBeforeExperiment && scene.run) || scene.link;
    const loadingNote = el("p.note", { role: "status" }, "Computing the figure’s numbers…");
    numberList.replaceChildren(loadingNote);
    const { numbers = {}, mistake } = await editor.pythonClient.sendCachedRequest({ ask: "numbers", link });
    if (!loadingNote.isConnected) return;
    /** @param {string} number */
    const addClaim = (number) => {
      numberList.replaceChildren(loadingNote);
      return computeClaim(editor, link, number, (currentTable, claim) => {
        currentTable.claim = [
          ...(currentTable.claim ?? []),
          { ...claim, says: formatNumberName(number), ...(isBeforeExperiment && { before: isBeforeExperiment }) },
        ];
        return `claim.${currentTable.claim.length - 1}.says`;
      });
    };
    const buttons = Object.entries(numbers).map(([name, value]) => {
      const attributes = { type: "button", "data-number": name, onclick: () => addClaim(name) };
      return el("button", attributes, el("span", {}, prose(formatNumberName(name))), el("b", {}, formatValue(value)));
    });
    numberList.replaceChildren(
      ...(buttons.length ? buttons : [el("p.note", {}, mistake ?? "This figure has no numbers.")]),
    );
    if (!document.activeElement?.matches("textarea")) buttons[0]?.focus();
    numberList.scrollIntoView({ block: "nearest" });
  };
  const cards = (table.claim ?? []).map((/** @type {Table} */ claim, /** @type {number} */ index) =>
    renderClaimCard(editor, table, claim, index),
  );
  return renderSection(
    "Numbers",
    cards.length > 0 && el("ol.cards", {}, cards),
    renderButtonRow(
      renderButton("Claim a number", () => showNumberPicker(false)),
      table.run && renderButton("One from before the experiment", () => showNumberPicker(true), { kind: "onward" }),
    ),
    numberList,
  );
}
