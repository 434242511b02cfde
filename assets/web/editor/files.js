// @ts-check
// Saves the draft as a TOML file, and opens such a file as the draft.

import { save } from "../util/dom.js";
import { base64Of } from "../transport/serialization.js";
import { getFileName, createLesson, toLessonTable } from "./draft.js";

/** @typedef {import("./editor.js").Editor} Editor */

const MAX_FILE_SIZE_MB = 2;

/** @type {(editor: Editor, file: File) => Promise<void>} */
export async function openFile(editor, file) {
  /** @param {string} reason */
  const showOpenError = (reason) =>
    editor.services.showNotice(`${file.name} was not opened, and your draft is as it was: ${reason}`);
  if (file.size > MAX_FILE_SIZE_MB * 1e6) return showOpenError(`a lesson may be at most ${MAX_FILE_SIZE_MB} MB`);
  const content = await file.arrayBuffer().catch(() => null);
  if (!content) return showOpenError("the browser could not read it");
  const { lesson, mended, mistake } = await editor.pythonClient.sendRequest({
    ask: "open",
    file: base64Of(new Uint8Array(content)),
  });
  if (mistake) return showOpenError(mistake);
  editor.replaceLesson(createLesson(lesson, file.name.replace(/\.toml$/i, "")));
  if (!mended.length) return;
  editor.services.showNotice(
    `In ${file.name}, double quotes had broken ${mended.join(", ")}. The draft has that mended.`,
  );
}

/**
 * Validation errors never prevent saving, because the editor can reopen an invalid file.
 * @param {Editor} editor
 */
export async function saveFile(editor) {
  const [name, lesson] = [`${getFileName(editor.lesson)}.toml`, toLessonTable(editor.lesson)];
  const { text, mistake } = await editor.pythonClient.sendRequest({ ask: "save", lesson });
  if (mistake) return editor.services.showNotice(`The lesson was not saved: ${mistake}`);
  save(new Blob([text], { type: "application/toml" }), name);
  editor.lastSavedJson = JSON.stringify(lesson);
  await editor.feedback.checkAllScenes(`Saved as ${name}. `);
}
