// @ts-check
// Stores the visitor's reduced data in IndexedDB, and restores it to each new session.
//
// All tabs of the browser share one store, so an entry is written as a new version, `name@stamp`.
// Each tab reloads the version that it last used, and a new tab loads the newest. An empty version
// marks the entry as removed. A key with no stamp is the oldest version.

import { requestPersistence } from "./eviction.js";
import { heldVersions } from "./slots.js";

/** @typedef {Record<string, string | null>} Changes  Blobs by name; null removes an entry. */

const MAX_BATCH_CHARACTERS = 6e6;
const MAX_VERSION_COUNT = 6;
/** This tab's blobs. They also restore a session after a reconnect if the browser blocks storage. */
const entries = /** @type {Map<string, string>} */ (new Map());
const versionKeyByName = /** @type {Record<string, string>} */ (JSON.parse(heldVersions.get() ?? "{}"));
/** The keys of the versions that this page wrote, and therefore may replace. */
const writtenKeys = new Set();

/** @param {string} key */
const getEntryName = (key) => key.split("@")[0];

/**
 * @param {IDBRequest | IDBTransaction} operation
 * @returns {Promise<any>}
 */
function waitForCompletion(operation) {
  return new Promise((resolve, reject) => {
    const handleSuccess = () => resolve("result" in operation ? operation.result : true);
    for (const event of ["success", "complete"]) operation.addEventListener(event, handleSuccess);
    for (const event of ["error", "abort"]) operation.addEventListener(event, () => reject(operation.error));
  });
}

/**
 * Returns the keys of each entry's versions, oldest first.
 * @param {IDBObjectStore} store
 */
async function readVersionKeys(store) {
  const versions = /** @type {Map<string, string[]>} */ (new Map());
  for (const key of await waitForCompletion(store.getAllKeys())) {
    versions.set(getEntryName(key), [...(versions.get(getEntryName(key)) ?? []), key]);
  }
  return versions;
}

/**
 * @param {string} name
 * @param {string[]} keys
 */
const selectVersionKey = (name, keys) =>
  keys.includes(versionKeyByName[name]) ? versionKeyByName[name] : keys[keys.length - 1];

async function loadDatabase() {
  const request = indexedDB.open("gibbslab");
  request.onupgradeneeded = () => request.result.createObjectStore("entries");
  const connection = /** @type {IDBDatabase} */ (await waitForCompletion(request));
  const store = connection.transaction("entries", "readwrite").objectStore("entries");
  const reads = [...(await readVersionKeys(store))].map(async ([name, keys]) => {
    versionKeyByName[name] = selectVersionKey(name, keys);
    for (const key of keys.slice(0, -MAX_VERSION_COUNT)) if (key !== versionKeyByName[name]) store.delete(key);
    const blob = await waitForCompletion(store.get(versionKeyByName[name]));
    if (blob) entries.set(name, blob);
    else if (keys.length === 1) store.delete(keys[0]);
  });
  await Promise.all(reads);
  heldVersions.set(JSON.stringify(versionKeyByName));
  return connection;
}

const database = loadDatabase().catch(() => null);

async function openStore() {
  return (await database)?.transaction("entries", "readwrite").objectStore("entries");
}

export const hasData = () => entries.size > 0;

/**
 * Applies `changes`, after erasing every tab's entries that start with one of `prefixes`.
 * In the result, `replaced` has the overwritten and erased blobs, and `isPersisted` is whether the write succeeded.
 * @param {Changes} changes
 * @param {string[]} prefixes
 */
export async function saveEntries(changes, prefixes = []) {
  /** @param {string} name */
  const isErased = (name) => prefixes.some((prefix) => name.startsWith(prefix));
  const replaced = Object.fromEntries([...entries].filter(([name]) => name in changes || isErased(name)));
  for (const name in replaced) entries.delete(name);
  for (const [name, blob] of Object.entries(changes)) if (blob) entries.set(name, blob);
  try {
    const store = await openStore();
    if (!store) return { replaced, isPersisted: false };
    const completion = waitForCompletion(store.transaction);
    for (const [name, keys] of prefixes.length ? await readVersionKeys(store) : []) {
      if (!isErased(name)) continue;
      if (!(name in replaced)) {
        const request = store.get(selectVersionKey(name, keys));
        request.onsuccess = () => request.result && Object.assign(replaced, { [name]: request.result });
      }
      for (const key of keys) store.delete(key);
      delete versionKeyByName[name];
    }
    for (const [name, blob] of Object.entries(changes)) if (blob || !isErased(name)) writeVersion(store, name, blob);
    heldVersions.set(JSON.stringify(versionKeyByName));
    await completion;
    if (Object.values(changes).some(Boolean)) requestPersistence();
    return { replaced, isPersisted: true };
  } catch {
    return { replaced, isPersisted: false };
  }
}

/**
 * @param {IDBObjectStore} store
 * @param {string} name
 * @param {string | null} blob
 */
function writeVersion(store, name, blob) {
  if (writtenKeys.delete(versionKeyByName[name])) store.delete(versionKeyByName[name]);
  versionKeyByName[name] = `${name}@${Date.now()}${Math.random().toFixed(4)}`;
  writtenKeys.add(versionKeyByName[name]);
  store.put(blob ?? "", versionKeyByName[name]);
}

/**
 * Yields request bodies of at most `MAX_BATCH_CHARACTERS`, each with the fraction of the entries that precede it.
 * @param {Record<string, string>} [blobs]  By default, all of this tab's.
 */
export async function* readEntryBatches(blobs) {
  await database;
  const blobEntries = blobs ? Object.entries(blobs) : [...entries];
  for (let start = 0, end = 0; start < blobEntries.length; start = end) {
    let size = blobEntries[end++][1].length;
    while (end < blobEntries.length && size + blobEntries[end][1].length <= MAX_BATCH_CHARACTERS)
      size += blobEntries[end++][1].length;
    yield {
      batch: new Blob([JSON.stringify(Object.fromEntries(blobEntries.slice(start, end)))]),
      fraction: start / blobEntries.length,
    };
  }
}
