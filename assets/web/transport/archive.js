// @ts-check
// Reads what app/export/archive.py writes: a view's results along its slider.

import { bytesOf, decode } from "./serialization.js";

/**
 * @param {Record<string, any>} object
 * @param {(value: any) => any} transform
 */
const mapValues = (object, transform) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, transform(value)]));

/** @param {Uint8Array<ArrayBuffer>} bytes */
export const inflateBytes = (bytes) =>
  new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));

/**
 * @param {Uint8Array<ArrayBuffer>} bytes
 * @returns {Promise<import("./replay_transport.js").Archive>}
 */
export async function readArchive(bytes) {
  const lines = (await inflateBytes(bytes).text()).trimEnd().split("\n").map(decode);
  const columns = lines.filter((line) => "column" in line).map((line) => line.column);
  const samples = lines
    .filter((line) => line.result)
    .map(({ result, tables, ...sample }) => ({
      ...sample,
      result: { ...result, tables: mapValues(tables, (table) => mapValues(table, (index) => columns[index])) },
    }));
  return { head: lines.find((line) => line.view), samples };
}

/**
 * Returns the recording in an exported file.
 * @param {string} base64
 */
export function createInlineRecording(base64) {
  let archive = /** @type {ReturnType<typeof readArchive> | null} */ (null);
  const loadArchive = () => (archive ??= readArchive(bytesOf(base64)));
  return { loadInitial: loadArchive, loadSweep: loadArchive };
}
