// @ts-check
// The author's draft lesson in localStorage, shared by all browser tabs. Each change is written immediately.

import { parseLink } from "../util/links.js";
import { requestPersistence } from "../storage/eviction.js";

/** @typedef {Record<string, any>} Table  A TOML table of a lesson file. */
/** @typedef {{key: string, table: Table}} Scene  `key` is stable under reordering. */
/** @typedef {{key: string, name: string, head: Table, scenes: Scene[]}} Lesson  `name` is the file's stem. */
/** @typedef {{version: number, open: Lesson, earlier: Lesson[]}} DraftState */

const STORAGE_KEY = "gibbslab.lesson";
const STORAGE_VERSION = 1;
const STORAGE_FULL_MESSAGE =
  "This browser’s storage is full or switched off, so a reload would lose your latest changes.";
const UNREADABLE_DRAFT_MESSAGE =
  "This browser holds a draft that this release cannot read. It is left alone, so this one is not kept.";

export const createKey = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

/**
 * @param {Table} table
 * @returns {Lesson}
 */
export function createLesson({ scene = [], ...head } = { version: 2, title: "My lesson" }, name = "") {
  return {
    key: createKey(),
    name,
    head,
    scenes: scene.map((/** @type {Table} */ table) => ({ key: createKey(), table })),
  };
}

/** @param {Lesson} lesson */
export const toLessonTable = ({ head, scenes }) => ({ ...head, scene: scenes.map(({ table }) => table) });

/** @param {Lesson} lesson */
export function getFileName({ name, head, scenes }) {
  const titleWords = head.title.toLowerCase().match(/[\p{L}\p{N}]+/gu);
  const stem = titleWords?.slice(0, 8).join("-").slice(0, 60) || "my-lesson";
  // A file shadows the lesson with the same name, so the stem must differ from the id of any lesson in a `use`.
  return name || (scenes.some(({ table }) => table.use?.startsWith(`${stem}/`)) ? `my-${stem}` : stem);
}

/** @param {Lesson} lesson */
const serializeLesson = (lesson) => JSON.stringify(toLessonTable(lesson));

/** @param {any} lesson */
const isLesson = (lesson) =>
  typeof lesson?.head?.title === "string" && lesson.scenes?.every?.((/** @type {any} */ scene) => scene?.table);

/**
 * Replaces `lesson.scenes` with `scenes`, and renumbers references to scenes of this lesson.
 * @param {Lesson} lesson
 * @param {Scene[]} scenes
 */
export function reorderScenes(lesson, scenes) {
  const oldScenes = lesson.scenes;
  /** @param {string} number  A deleted scene maps to 0, which is reported as a validation error. */
  const remapSceneNumber = (number) => String(scenes.indexOf(oldScenes[Number(number) - 1]) + 1);
  const tables = oldScenes.flatMap(({ table }) => [table, ...(table.claim ?? [])]);
  for (const linkTable of tables) {
    const [, name, number] = linkTable.use?.match(/^(.*)\/(\d+)$/) ?? [];
    if (name === getFileName(lesson)) linkTable.use = `${name}/${remapSceneNumber(number)}`;
    for (const key of ["link", "run", "at"]) {
      const params = parseLink(linkTable[key]);
      if (params.get("lesson") !== getFileName(lesson) || params.has("tab")) continue;
      params.set("scene", remapSceneNumber(params.get("scene") ?? "1"));
      linkTable[key] = `${params}`;
    }
  }
  lesson.scenes = scenes;
}

export class Draft {
  #state = /** @type {DraftState} */ ({ version: STORAGE_VERSION, open: createLesson(), earlier: [] });
  /** The stored text as of this tab's last read or write. */
  #lastStoredText = /** @type {string | null} */ (null);
  /** Why the latest change was not stored. Empty if it was. */
  storageError = "";
  #isStorageUnreadable = false;

  /** @param {() => void} onexternalchange  Called when another tab has changed the draft. */
  constructor(onexternalchange) {
    this.#loadFromStorage();
    addEventListener("storage", () => this.#loadFromStorage() && onexternalchange());
    addEventListener("pageshow", () => this.#loadFromStorage() && onexternalchange());
  }

  get lesson() {
    return this.#state.open;
  }

  /** The drafts that have been replaced, newest first. */
  get archivedLessons() {
    return this.#state.earlier;
  }

  /** Returns whether storage held a new, valid state. */
  #loadFromStorage() {
    let storedState = /** @type {any} */ (null);
    try {
      const text = localStorage.getItem(STORAGE_KEY);
      if (text === this.#lastStoredText) return false;
      this.#lastStoredText = text;
      this.#isStorageUnreadable = text !== null;
      storedState = JSON.parse(text ?? "null");
    } catch {}
    if (
      !(
        storedState?.version === STORAGE_VERSION &&
        Array.isArray(storedState.earlier) &&
        [storedState.open, ...storedState.earlier].every(isLesson)
      )
    ) {
      return false;
    }
    this.#isStorageUnreadable = false;
    // Unsaved changes exist only in this tab, so keep them open and archive the other tab's drafts.
    if (this.storageError)
      this.#archiveLessons(...storedState.earlier, { ...storedState.open, key: `${storedState.open.key}+` });
    else this.#state = storedState;
    return true;
  }

  /** @param {Lesson[]} lessons */
  #archiveLessons(...lessons) {
    for (const lesson of lessons.filter(({ scenes, head }) => scenes.length || head.summary)) {
      const otherLessons = this.archivedLessons.filter(
        (other) => other.key !== lesson.key && serializeLesson(other) !== serializeLesson(lesson),
      );
      this.#state.earlier = [lesson, ...otherLessons];
    }
  }

  /** @param {(lesson: Lesson) => void} mutate */
  updateLesson(mutate) {
    this.#loadFromStorage();
    mutate(this.lesson);
    this.storageError = UNREADABLE_DRAFT_MESSAGE;
    if (this.#isStorageUnreadable) return;
    try {
      const text = JSON.stringify(this.#state);
      localStorage.setItem(STORAGE_KEY, text);
      this.#lastStoredText = text;
      this.storageError = "";
      requestPersistence();
    } catch {
      this.storageError = STORAGE_FULL_MESSAGE;
    }
  }

  /**
   * Opens `lesson`. Archives and returns the lesson that it replaces.
   * @param {Lesson} lesson
   */
  replaceLesson(lesson) {
    let oldLesson = this.lesson;
    this.updateLesson((openLesson) => {
      oldLesson = openLesson;
      this.#state.open = lesson;
      this.#state.earlier = this.archivedLessons.filter(({ key }) => key !== lesson.key);
      if (serializeLesson(oldLesson) !== serializeLesson(lesson)) this.#archiveLessons(oldLesson);
    });
    return oldLesson;
  }

  /**
   * Removes `lesson` from the archive. Returns the function that restores it.
   * @param {Lesson} lesson
   */
  discardLesson(lesson) {
    this.updateLesson(() => {
      this.#state.earlier = this.archivedLessons.filter(({ key }) => key !== lesson.key);
    });
    return () => this.updateLesson(() => this.#archiveLessons(lesson));
  }
}
