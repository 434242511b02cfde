// @ts-check
// The editor's outline screen: the lesson's title, its scenes in order, file actions and archived drafts.

import { counted, el, prose } from "../util/dom.js";
import { createLesson, reorderScenes } from "./draft.js";
import {
  renderButton,
  renderErrorMessage,
  renderSection,
  setOrDeleteKey,
  renderButtonRow,
  renderTextField,
  renderIconButton,
} from "./fields.js";
import { openFile } from "./files.js";

/** @typedef {import("./editor.js").Editor} Editor */

/**
 * @param {Editor} editor
 * @param {import("./draft.js").Scene} scene
 * @param {number} index
 */
function renderSceneRow(editor, { key, table }, index) {
  const title = editor.getSceneTitle(table);
  /** @param {number} offset */
  const moveScene = (offset) => {
    editor.updateLesson((lesson) => {
      const fromIndex = lesson.scenes.findIndex((scene) => scene.key === key);
      const toIndex = Math.max(fromIndex + offset, 0);
      if (fromIndex >= 0)
        reorderScenes(lesson, lesson.scenes.toSpliced(fromIndex, 1).toSpliced(toIndex, 0, lesson.scenes[fromIndex]));
    });
    editor.showStatus(`“${title}” is now scene ${index + offset + 1}.`);
  };
  const isLast = index + 1 === editor.lesson.scenes.length;
  return el(
    "li",
    {},
    el(
      "button.scene",
      { type: "button", "data-field": `scene.${key}`, onclick: () => editor.selectScene(key) },
      el("b", {}, index + 1),
      el(
        "span",
        {},
        prose(title),
        table.use && el("small", {}, ` from ${table.use}`),
        renderErrorMessage(`scene.${key}`),
      ),
    ),
    renderIconButton("up", `Move “${title}” up`, () => moveScene(-1), { field: `up.${key}`, isDisabled: index === 0 }),
    renderIconButton("down", `Move “${title}” down`, () => moveScene(1), { field: `down.${key}`, isDisabled: isLast }),
    renderIconButton("close", `Delete “${title}”`, () => deleteScene(editor, key, title), { field: `delete.${index}` }),
  );
}

/** @type {(editor: Editor, key: string, title: string) => void} */
function deleteScene(editor, key, title) {
  editor.updateWithUndo(`Deleted the scene “${title}”.`, (lesson) => {
    const index = lesson.scenes.findIndex((scene) => scene.key === key);
    const oldScenes = structuredClone(lesson.scenes);
    if (index >= 0) reorderScenes(lesson, lesson.scenes.toSpliced(index, 1));
    const snapshotsByKey = new Map(lesson.scenes.map((scene) => [scene.key, JSON.stringify(scene)]));
    return (currentLesson) => {
      if (index < 0) return;
      // Restore references to the deleted scene, except in scenes that have been edited since.
      const unchangedScenes = currentLesson.scenes.filter(
        (scene) => JSON.stringify(scene) === snapshotsByKey.get(scene.key),
      );
      const isOrderUnchanged = `${currentLesson.scenes.map((scene) => scene.key)}` === `${[...snapshotsByKey.keys()]}`;
      reorderScenes(currentLesson, currentLesson.scenes.toSpliced(index, 0, oldScenes[index]));
      for (const scene of isOrderUnchanged ? unchangedScenes : [])
        Object.assign(
          scene,
          oldScenes.find(({ key }) => key === scene.key),
        );
    };
  });
}

/**
 * The select needs a separate button, because an arrow key changes a closed select's value immediately.
 * @param {Editor} editor
 */
function renderScenePicker(editor) {
  const groups = editor.lessonList.map(({ id, title, scenes }) => {
    const options = scenes.map(([scene, name], index) => {
      const sceneReference = scene.startsWith(`${id}/`) ? scene : `${id}/${index + 1}`;
      return el("option", { value: sceneReference }, name);
    });
    return el("optgroup", { label: title }, options);
  });
  const select = el("select", { "aria-label": "A scene of another lesson" }, groups);
  const useButton = renderButton("Use it", () => select.value && editor.appendScene({ use: select.value }));
  return el("details", {}, el("summary", {}, "Use a scene of another lesson"), el("div.pick", {}, select, useButton));
}

/** @param {Editor} editor */
function renderArchivedDrafts(editor) {
  const rows = editor.draft.archivedLessons.map((lesson, index) => {
    const { title } = lesson.head;
    const discardDraft = () => {
      const undo = editor.draft.discardLesson(lesson);
      editor.services.offerUndo(`Discarded the draft “${title}”.`, () => [undo(), editor.renderPanel()]);
      editor.renderPanel();
    };
    const openButton = renderButton(
      `${title} (${counted(lesson.scenes.length, "scene")})`,
      () => editor.replaceLesson(lesson),
      {
        kind: "scene",
      },
    );
    return el(
      "li",
      {},
      openButton,
      renderIconButton("close", `Discard “${title}”`, discardDraft, { field: `discard.${index}` }),
    );
  });
  return rows.length > 0 && renderSection("Earlier drafts", el("ul.rows", {}, rows));
}

/** @param {Editor} editor */
export function renderOutline(editor) {
  const { head, scenes } = editor.lesson;
  /** @param {string} key */
  const createFieldSetter = (key) => (/** @type {string} */ text) =>
    editor.editLessonText((lesson) => setOrDeleteKey(lesson.head, key, text));
  const onchange = () => {
    if (fileInput.files.length) openFile(editor, fileInput.files[0]);
    fileInput.value = "";
  };
  const fileInput = el("input", { type: "file", accept: ".toml", hidden: true, onchange });
  const emptyLessonHint =
    "Set up any figure of the lab, and add it as your first scene. Share lets you pick its panes first.";
  const oldVersionNote = "This is a version 1 file, and it stays one. Its words cannot move the figure.";
  const articleLink = el(
    "a",
    { href: `?article=${editor.services.draftId}`, target: "_blank" },
    "Read it as an article",
  );
  return [
    renderTextField("title", "Title of the lesson", head.title, createFieldSetter("title"), { isSingleLine: true }),
    renderTextField("summary", "Summary", head.summary, createFieldSetter("summary"), {
      isSingleLine: true,
      hint: "One line for the list",
    }),
    head.version === 1 && el("p.note", {}, oldVersionNote),
    renderSection(
      "Scenes",
      scenes.length
        ? el("ol.rows", {}, ...scenes.map((scene, index) => renderSceneRow(editor, scene, index)))
        : el("p.note", {}, emptyLessonHint),
      renderButtonRow(
        renderButton("Add this figure", () => editor.addFigureScene(), {
          kind: scenes.length ? "action" : "action.primary",
        }),
        scenes.length > 0 && renderButton("Check every scene", () => editor.feedback.checkAllScenes()),
      ),
      head.version > 1 && renderScenePicker(editor),
    ),
    renderSection(
      "Files",
      renderButtonRow(
        renderButton("Open a file…", () => fileInput.click()),
        scenes.length > 0 && renderButton("New lesson", () => editor.replaceLesson(createLesson())),
      ),
      fileInput,
      scenes.length > 0 && articleLink,
    ),
    renderArchivedDrafts(editor),
  ];
}
