// @ts-check
// Fetches the lab's lessons. The list is small, and each lesson is fetched when it is opened.

import { pageContext } from "../page/context.js";

/** @typedef {{id: string, title: string, summary: string, part: string, file: string, scenes: [string, string][]}} LessonEntry */

const responseCache = /** @type {Map<string, Promise<any>>} */ (new Map());
/** Loaders of the lessons that exist only in this browser, by id. Each returns the current version, or null. */
export const localLessonLoaders = /** @type {Map<string, () => Promise<any>>} */ (new Map());

/** @param {string} file */
function fetchJson(file) {
  const promise = responseCache.get(file) ?? fetch(file, { cache: "no-cache" }).then((response) => response.json());
  responseCache.set(file, promise);
  return promise.catch((error) => {
    responseCache.delete(file);
    pageContext.notices.showNotice(
      "The lessons could not be fetched. Check your connection, or reload the page if the lab was updated.",
    );
    throw error;
  });
}

/** @returns {Promise<LessonEntry[]>} */
export const fetchLessonList = () => fetchJson("lessons.json");

/** @param {string} id */
export async function fetchLesson(id) {
  const localLesson = await localLessonLoaders.get(id)?.();
  if (localLesson) return localLesson;
  const files = new Map(Object.entries(JSON.parse(document.documentElement.dataset.lessons ?? "{}")));
  // The list may be newer than this page.
  const file = files.get(id) ?? (await fetchLessonList()).find((entry) => entry.id === id)?.file;
  return file ? fetchJson(file) : null;
}

/**
 * Returns the lesson that follows `id` in the list if both have the same `part`, or else null.
 * @param {string} id
 */
export async function findNextChapter(id) {
  const lessonList = await fetchLessonList();
  const index = lessonList.findIndex((entry) => entry.id === id);
  return index >= 0 && lessonList[index].part && lessonList[index + 1]?.part === lessonList[index].part
    ? lessonList[index + 1]
    : null;
}
