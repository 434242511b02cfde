// @ts-check
// The lesson list dialog: chapters grouped by heading, each with the student's progress.

import { openDialog } from "../util/dialog.js";
import { counted, el, prose } from "../util/dom.js";
import { renderParagraphs } from "./paragraphs.js";
import { fetchLessonList } from "./library.js";
import { progressStore } from "./progress.js";

/** Footer renderers that other modules register. Each receives the function that closes the dialog. */
export const listFooters = /** @type {((close: () => void) => Node)[]} */ ([]);

/** @param {(id: string, index: number, reached?: import("./lesson_controller.js").Stage) => void} openLesson */
export async function showLessonList(openLesson) {
  const lessonList = await fetchLessonList();
  const { revealed, place: savedPosition } = progressStore.readProgress();
  /** @type {typeof openLesson} */
  const selectScene = (...position) => {
    dialog.close();
    openLesson(...position);
  };

  /** @param {import("./library.js").LessonEntry} lesson */
  function renderChapter({ id, title, summary, scenes }) {
    const revealedCount = scenes.filter(([scene]) => revealed[scene]).length;
    const nextIndex = Math.max(
      scenes.findIndex(([scene]) => !revealed[scene]),
      0,
    );
    const progressText = revealedCount ? `${revealedCount} of ${scenes.length} done` : counted(scenes.length, "scene");
    const items = scenes.map(([scene, name], index) =>
      el(
        revealed[scene] ? "li.done" : "li",
        {},
        el("button", { type: "button", onclick: () => selectScene(id, index) }, prose(name)),
      ),
    );
    return el(
      "section.chapter",
      { "data-lesson": id },
      el("button.onward", { type: "button", onclick: () => selectScene(id, nextIndex) }, prose(title)),
      renderParagraphs(summary),
      el(
        "details",
        {},
        el("summary", {}, progressText),
        el("ol.scenes", {}, items),
        el("a", { href: `?article=${encodeURIComponent(id)}` }, "Read it as an article"),
      ),
    );
  }

  const lastScene = lessonList.find(({ id }) => id === savedPosition?.lesson)?.scenes[savedPosition?.scene ?? 0];
  const onclick = () => savedPosition && selectScene(savedPosition.lesson, savedPosition.scene, savedPosition.reached);
  const parts = [...new Set(lessonList.map(({ part }) => part))].filter(Boolean);
  const dialog = openDialog(
    "Lessons",
    lastScene && el("button.action.primary.resume", { type: "button", onclick }, prose(`Go on with “${lastScene[1]}”`)),
    ...parts.map((part) =>
      el("div.part", {}, el("h3", {}, part), lessonList.filter((lesson) => lesson.part === part).map(renderChapter)),
    ),
    ...listFooters.map((renderFooter) => renderFooter(() => dialog.close())),
  );
  dialog.classList.add("contents");
}
