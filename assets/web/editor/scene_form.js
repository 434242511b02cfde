// @ts-check
// The editor's scene form, with its sections in the order in which a student sees them.

import { el, prose } from "../util/dom.js";
import { renderClaimsSection } from "./claims.js";
import {
  renderButton,
  renderErrorMessage,
  renderSection,
  setOrDeleteKey,
  renderButtonRow,
  renderTextField,
  renderIconButton,
} from "./fields.js";
import { toSceneTable } from "./python_client.js";

/** @typedef {import("./draft.js").Table} Table */
/** @typedef {import("./editor.js").Editor} Editor */

const MAX_CHOICE_COUNT = 6;
const USER_DATA_WARNING = "What you have drawn or uploaded changes this figure. Students will see it without that.";
const PAINTED_LATTICE_WARNING =
  "Students will not have what you painted. For them the lattice starts afresh from its seed.";

/**
 * @param {Editor} editor
 * @param {Table} table
 */
function renderChoiceList(editor, { choice = [] }) {
  /** @type {(choice: Table, index: number) => HTMLElement} */
  const renderChoiceCard = ({ text, why, right }, index) => {
    const letter = "ABCDEF"[index] ?? index + 1;
    /** @param {string} key */
    const createFieldSetter = (key) => (/** @type {unknown} */ value) =>
      editor.editSceneText((table) => table.choice?.[index] && setOrDeleteKey(table.choice[index], key, value));
    const checkbox = el("input", {
      type: "checkbox",
      checked: Boolean(right),
      "aria-label": `Choice ${letter} is right`,
      "data-field": `choice.${index}.right`,
      onchange: () => createFieldSetter("right")(checkbox.checked),
    });
    const fieldOptions = { isSingleLine: true, isLabelHidden: true };
    return el(
      "li.card",
      {},
      el(
        "div.card-head",
        {},
        el("b", {}, `Choice ${letter}`),
        el("label", {}, checkbox, "right"),
        renderIconButton("close", `Delete choice ${letter}`, () => editor.removeSceneItem("choice", index)),
      ),
      renderTextField(`choice.${index}.text`, `Choice ${letter}`, text, createFieldSetter("text"), {
        ...fieldOptions,
        hint: "An answer",
      }),
      renderTextField(`choice.${index}.why`, `Why choice ${letter} is right or wrong`, why, createFieldSetter("why"), {
        ...fieldOptions,
        hint: "Why it is right, or wrong",
      }),
    );
  };
  const addChoice = () =>
    editor.updateScene((table) => {
      table.choice = [...(table.choice ?? [{ text: "" }]), { text: "" }];
    }, `choice.${choice.length}.text`);
  return [
    choice.length > 0 && el("ol.cards", {}, choice.map(renderChoiceCard)),
    renderErrorMessage("choices"),
    choice.length < MAX_CHOICE_COUNT &&
      renderButtonRow(renderButton(choice.length ? "Add a choice" : "Add choices", addChoice)),
  ];
}

/** @param {Editor} editor */
function renderFigureSection(editor) {
  /** @param {string} link */
  const setSceneLink = (link) => {
    editor.setSceneField("link", link, "The scene now opens on another figure.");
    editor.showFigure();
  };
  const openPanePicker = () =>
    editor.page.figure &&
    editor.services.openShare(editor.page, { label: "Use for this scene", onsubmit: setSceneLink });
  const warningSection = editor.feedback.createDynamicSection(({ checkResult, parsedScene }) => {
    const warning = checkResult?.private
      ? USER_DATA_WARNING
      : /[?&]tab=lattice/.test(parsedScene?.link) && editor.services.hasPainting() && PAINTED_LATTICE_WARNING;
    return [
      warning && el("p.advice", {}, warning),
      checkResult?.instead &&
        renderButtonRow(renderButton("Use what students would see", () => setSceneLink(checkResult.instead))),
    ];
  });
  return renderSection(
    "Opening figure",
    renderButtonRow(
      renderButton("Show it", () => editor.showFigure()),
      renderButton("Use what is on screen", async () => setSceneLink(await editor.getCurrentFigureLink())),
      renderButton("Panes and controls…", openPanePicker),
    ),
    renderErrorMessage("link"),
    warningSection,
  );
}

/**
 * @param {Editor} editor
 * @param {Table} table
 */
function renderRecorder(editor, { run }) {
  const saveRecording = async () => {
    const [{ key }, after, scene] = [editor.scene, await editor.getCurrentFigureLink(), await editor.fetchSceneLinks()];
    const response = scene && (await editor.pythonClient.sendRequest({ ask: "record", link: scene.link, after }));
    if (!response || editor.scene?.key !== key) return;
    if (!response.run)
      return editor.services.showNotice(response.mistake ?? "No control has moved yet. Move one, and then keep it.");
    editor.isRecording = false;
    editor.setSceneField("run", response.run, run && "The experiment has been replaced.", "Record again");
    editor.showFigure("run");
  };
  /** @param {boolean} isRecording */
  const setRecording = async (isRecording) => {
    const scene = await editor.fetchSceneLinks();
    if (isRecording && !scene) return;
    editor.isRecording = isRecording;
    editor.renderPanel(isRecording ? "Keep" : run ? "Record again" : "Record it");
    // Controls that the author has already moved count as recorded, so the figure is reset only if its view differs.
    if (!isRecording || run || !editor.isShowingView(scene.link)) await editor.showFigure();
    await editor.page.session.waitUntilIdle();
    if (!isRecording || editor.focusedField !== "Keep") return;
    const controls = document.querySelectorAll("#view .control :is([type=range], [type=checkbox], select, button)");
    const visibleControls = /** @type {HTMLElement[]} */ ([...controls]).filter((control) => control.offsetParent);
    (visibleControls.find((control) => control.matches("[type=range]")) ?? visibleControls[0])?.focus();
  };
  if (editor.isRecording) {
    const buttons = [
      renderButton("Keep", saveRecording, { kind: "action.primary" }),
      renderButton("Cancel", () => setRecording(false)),
    ];
    const instructions = ["Move the controls to where the experiment ends.", el("small", {}, " Ctrl+Enter keeps it.")];
    return el(
      "div.recording",
      { role: "group", "aria-label": "Recording" },
      el("p", {}, instructions),
      renderButtonRow(buttons),
    );
  }
  if (!run)
    return renderButtonRow(
      renderButton("Record it", () => setRecording(true)),
      el("span.note", {}, "by moving the controls"),
    );
  /** @param {string} text */
  const renderChange = (text) => el("li", {}, prose(text));
  return [
    editor.feedback.createDynamicSection(({ checkResult }) => [
      el("ul.changes", {}, checkResult?.changes?.map(renderChange) ?? renderChange("…")),
    ]),
    renderErrorMessage("run"),
    renderButtonRow(
      renderButton("Run it", () => editor.showFigure("run")),
      renderButton("Record again", () => setRecording(true)),
      renderButton("Remove", () => editor.setSceneField("run", "", "The experiment has been removed.", "Record it")),
    ),
  ];
}

/**
 * @param {Editor} editor
 * @param {Table} table
 */
function renderReferencedScene(editor, { use }) {
  const copyScene = async () => {
    const [{ key }, scene] = [editor.scene, await editor.fetchSceneLinks()];
    if (!scene) return;
    editor.updateLesson((lesson) => {
      const draftScene = lesson.scenes.find((candidate) => candidate.key === key);
      if (draftScene) draftScene.table = { "#": draftScene.table["#"], ...toSceneTable(scene) };
    }, "title");
  };
  return [
    el("p", {}, `This is the scene ${use}. Its words stay in that lesson, and follow any change there.`),
    renderErrorMessage("scene"),
    renderButtonRow(renderButton("Make a copy that I can change", copyScene)),
  ];
}

/** @param {Editor} editor */
export function renderSceneForm(editor) {
  const { table } = editor.scene;
  if (table.use !== undefined) return renderReferencedScene(editor, table);
  /** @type {(key: string, label: string, options?: Parameters<typeof renderTextField>[4]) => HTMLElement} */
  const renderField = (key, label, options) =>
    renderTextField(
      key,
      label,
      table[key],
      (text) => editor.editSceneText((currentTable) => setOrDeleteKey(currentTable, key, text)),
      options,
    );
  const tabOptions = [...document.querySelectorAll("[role=tab]")].map((tab) => {
    const value = tab.getAttribute("data-tab");
    return el("option", { value, selected: value === table.further }, tab.textContent);
  });
  const onchange = () =>
    editor.editSceneText((currentTable) => setOrDeleteKey(currentTable, "further", tabSelect.value));
  const tabSelect = el(
    "select",
    { "data-field": "further", onchange },
    el("option", { value: "" }, "None"),
    tabOptions,
  );
  return [
    renderErrorMessage("scene"),
    renderField("title", "Title", { isSingleLine: true }),
    renderFigureSection(editor),
    renderSection(
      "Question",
      renderField("question", "Question", {
        isLabelHidden: true,
        hint: "What should students predict? Write LaTeX as $\\beta$.",
      }),
      renderChoiceList(editor, table),
    ),
    renderSection(
      "Experiment",
      renderField("experiment", "Experiment", { isLabelHidden: true, hint: "What will change, and what to watch" }),
      renderRecorder(editor, table),
    ),
    renderSection(
      "Answer",
      renderField("explanation", "Explanation", { hint: "What happened, and why" }),
      renderField("equation", "Equation", { isSingleLine: true, hint: "p \\propto e^{-E/T}" }),
    ),
    renderClaimsSection(editor, table),
    el(
      "details",
      { open: Boolean(table.derivation || table.name || table.further) },
      el("summary", {}, "Derivation, and more"),
      renderField("derivation", "Derivation", { hint: "It is folded away until a student asks for it" }),
      renderField("name", "Name, by which other lessons can use the scene", { isSingleLine: true }),
      el("label.field", {}, el("span", {}, "Tab that an article offers next"), tabSelect),
    ),
  ];
}
