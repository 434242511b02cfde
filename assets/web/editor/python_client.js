// @ts-check
// Sends requests about the draft to Python, on a server or in the site's worker. Only Python parses and writes TOML.

import { parseLink } from "../util/links.js";
import { getFileName, toLessonTable } from "./draft.js";

/** @typedef {import("./draft.js").Table} Table */
/** @typedef {import("./draft.js").Lesson} Lesson */

const MAX_CACHE_ENTRIES = 1000;
const MAX_ATTEMPTS = 3;
const NO_RESPONSE_MESSAGE = "The lab did not answer. Check your connection, and try again.";

/**
 * Converts `{$number}` objects to numbers for display. The draft stores Python's encoding, because JSON has no ∞
 * and rounds long numbers.
 * @param {any} value
 */
export const decodeNumbers = (value) =>
  JSON.parse(JSON.stringify(value), (_, item) => (typeof item?.$number === "string" ? Number(item.$number) : item));

/**
 * Converts a scene that Python has parsed to a self-contained table.
 * @param {any} scene
 * @returns {Table}
 */
export function toSceneTable({ prose, link, run, choices, claims, further }) {
  /** @param {Table} table */
  const omitEmptyValues = (table) =>
    Object.fromEntries(Object.entries(table).filter(([, value]) => value && value.length !== 0));
  /** @param {any} claim */
  const toClaimTable = ({ link: claimLink, number, value, ...otherFields }) => ({
    number,
    value,
    ...omitEmptyValues({
      ...otherFields,
      at: claimLink !== ((!otherFields.before && run) || link) && claimLink.slice(1),
    }),
  });
  const choiceTables = choices.map((/** @type {Table} */ choice) => ({ text: "", ...omitEmptyValues(choice) }));
  const optionalFields = {
    ...prose,
    run: run.slice(1),
    further,
    choice: choiceTables,
    claim: claims.map(toClaimTable),
  };
  return { title: "", link: link.slice(1), ...omitEmptyValues(optionalFields) };
}

/** @param {Table} table */
const getSceneLinks = ({ link, run, claim = [] }) => [
  link,
  run,
  ...claim.map((/** @type {Table} */ entry) => entry.at),
];

/**
 * Returns the ids of the lessons whose scenes `table` references.
 * @param {Table} table
 * @returns {string[]}
 */
function getReferencedLessonIds(table) {
  const linkParams = getSceneLinks(table).map(parseLink);
  return [table.use?.replace(/\/[^/]*$/, ""), ...linkParams.map((params) => params.get("lesson"))].filter(Boolean);
}

/**
 * Keeps only the keys that determine a scene's numbers, so that editing its text triggers no computation.
 * @param {Table} table
 */
function omitSceneText({ use, name, link, run, claim = [] }) {
  const claimsWithoutText = claim.map((/** @type {Table} */ entry) => ({ ...entry, says: undefined }));
  return use ? { use } : { title: "", name, link, run, claim: claimsWithoutText };
}

export class PythonClient {
  #cache = /** @type {Map<string, {promise: Promise<any>, response?: any}>} */ (new Map());
  /** The number of requests that are waiting for a session. */
  waitingCount = 0;

  /**
   * @param {any} page
   * @param {import("./entry.js").PageServices} services
   * @param {() => void} onwait
   */
  constructor(page, services, onwait) {
    this.page = page;
    this.services = services;
    this.onwait = onwait;
  }

  /**
   * Retries after a lost connection. The response may have a `mistake`, and `hasFailed` if the draft did not cause it.
   * @param {Table} request
   */
  async sendRequest(request) {
    const { session } = this.page;
    for (let attempt = 1; ; attempt++) {
      if (!session.isReady) {
        this.waitingCount += 1;
        this.onwait();
        await session.waitUntilIdle();
        this.waitingCount -= 1;
        this.onwait();
      }
      try {
        const others = request.name && (await this.#fetchReferencedLessons(request));
        return await (await session.sendRequest("lesson", JSON.stringify({ ...request, others }))).json();
      } catch (/** @type {any} */ error) {
        const isConnectionError = error instanceof TypeError || error.cause === 404;
        if (!isConnectionError || attempt === MAX_ATTEMPTS)
          return { mistake: isConnectionError ? NO_RESPONSE_MESSAGE : error.message, hasFailed: true };
        await session.transport.checkConnection();
        await new Promise((resolve) => setTimeout(resolve, 500 * attempt));
      }
    }
  }

  /**
   * Fetches the lessons that the lab was started with and that the draft references. A site's Python has none of them.
   * @param {Table} question
   */
  async #fetchReferencedLessons({ lesson }) {
    const referencedIds = new Set(lesson.scene.flatMap(getReferencedLessonIds));
    const lessonList = referencedIds.size ? await this.services.fetchLessonList() : [];
    const userLessonEntries = lessonList.filter(({ id, part }) => referencedIds.has(id) && part === "Your lessons");
    const userLessons = await Promise.all(userLessonEntries.map(({ id }) => this.services.fetchLesson(id)));
    /** @type {(scene: any, index: number, allScenes: any[]) => Table} */
    const toNamedSceneTable = (scene, index, allScenes) => {
      /** @param {any} entry */
      const getSceneName = (entry) => entry.id.split("/").at(-1);
      const isNameValid =
        !/^\d/.test(getSceneName(scene)) &&
        allScenes.findLastIndex((other) => getSceneName(other) === getSceneName(scene)) === index;
      return { ...toSceneTable(scene), name: isNameValid ? getSceneName(scene) : undefined };
    };
    return Object.fromEntries(
      userLessons.map(({ id, title, scenes }) => [id, { version: 2, title, scene: scenes.map(toNamedSceneTable) }]),
    );
  }

  /**
   * Like `sendRequest`, but an identical request is sent only once.
   * @param {Table} request
   */
  sendCachedRequest(request) {
    const key = JSON.stringify(request);
    if (this.#cache.size > MAX_CACHE_ENTRIES) this.#cache.clear();
    const entry = this.#cache.get(key) ?? {
      promise: this.sendRequest(request).then((response) => {
        entry.response = response;
        if (response.hasFailed) this.#cache.delete(key);
        return response;
      }),
    };
    this.#cache.set(key, entry);
    return entry.promise;
  }

  /**
   * Returns the response to `request`, or undefined if it has not arrived.
   * @param {Table} request
   */
  getCachedResponse(request) {
    return this.#cache.get(JSON.stringify(request))?.response;
  }
}

/** @param {Lesson} lesson */
export const buildLessonRequest = (lesson) => ({
  ask: "read",
  name: getFileName(lesson),
  lesson: toLessonTable(lesson),
});

/**
 * Builds a request about the scene at `index`, which becomes the last scene of the request's lesson.
 * @param {"words" | "figures" | "check"} mode  Parse the whole scene, parse only its links, or compute it.
 * @param {Lesson} lesson
 * @param {number} index
 */
export function buildSceneRequest(mode, lesson, index) {
  const [name, tables] = [getFileName(lesson), lesson.scenes.slice(0, index + 1).map(({ table }) => table)];
  const requiredTables = getReferencedLessonIds(tables[index]).includes(name) ? tables : tables.slice(-1);
  const scene = mode === "words" ? requiredTables : requiredTables.map(omitSceneText);
  return { ask: mode === "check" ? "check" : "read", name, lesson: { version: lesson.head.version, title: "", scene } };
}
