// @ts-check
// The types of the page protocol. app/session/protocol.py defines the same messages, and validates them.

/** @typedef {Record<string, unknown>} Values  Settings by key. */

/**
 * @typedef {"link" | "open" | "theme" | "resume" | "simulation" | "erase" | "undo" | "revert" | "refresh"
 *   | "set" | "text" | "linked" | "details" | "action" | "bridge" | "pointer" | "download"} MessageType
 */
/** @typedef {{type: MessageType} & Record<string, any>} Message */

/**
 * @typedef {object} Reply  Every field is optional.
 * @property {any} [view]  The description of a view that replaces the current one.
 * @property {Values} [values]
 * @property {Record<string, any>} [controls]
 * @property {{index: number, label: string, kind: string}[]} [bridges]
 * @property {string} [link]  The link to the settings of all tabs.
 * @property {string} [viewLink]  The link to those of the open tab.
 * @property {any} [result]
 * @property {boolean} [working]  True if more results will follow.
 * @property {[string, number | null]} [status]  A progress message, and the completed fraction.
 * @property {string[]} [notices]
 * @property {{notice: string, label: string, values: Values}} [smallerSize]
 * @property {[string, Uint8Array<ArrayBuffer>]} [file]  The name and content of a download.
 * @property {Record<string, string | null>} [entries]  Store entries to save; null deletes one.
 * @property {string[]} [erasedPrefixes]
 * @property {{text: string, undo: Message[]} | null} [loss]
 * @property {number} [acknowledged]  The number of batches that the session has handled.
 */

export {};
