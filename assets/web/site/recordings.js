// @ts-check
// Selects the site's precomputed figure that is nearest to a link, and tracks what the reader sets meanwhile.

import { readArchive } from "../transport/archive.js";
import { isSameValue, ReplayTransport } from "../transport/replay_transport.js";
import { fetchFile, site } from "./files.js";
import { PendingSettings } from "./pending_settings.js";

/** @import {Message, Reply} from "../transport/protocol.js" */
/** @typedef {Record<string, string>} Keys */
/** @typedef {{keys: Keys, isDefault: boolean, slider: string, initial: Keys, sweep: string}} Entry */
/**
 * @typedef {object} Request
 * @property {Entry | undefined} entry
 * @property {Keys} keys
 * @property {string} [link]
 * @property {boolean} [isHistoryStep]
 * @property {boolean} [matchesOtherKeys]  True if only the slider can differ from the recording.
 * @property {Promise<any>} [sweep]
 */

const PAGE_KEY = /^(v|theme|present|article|lesson|scene|reached|fbclid|gclid|utm_.*)$/;
const SELECTION_KEYS = ["panes", "controls", "caption"];
const NON_SETTING_KEYS = [...SELECTION_KEYS, "tab", "view", "g", "embed"];
const entries = /** @type {Entry[]} */ (site.recordings);

/**
 * Returns the keys that determine what a link displays, with defaults for its tab and view.
 * @param {string} link
 * @returns {Keys}
 */
function parseKeys(link) {
  const [address, ...fragment] = link.trim().split("#");
  const text = [address.slice(address.indexOf("?") + 1), ...fragment.filter((part) => part.includes("="))].join("&");
  const keys = Object.fromEntries([...new URLSearchParams(text)].filter(([key]) => !PAGE_KEY.test(key)));
  const tab = keys.tab ?? "lattice";
  const view = keys.view ?? entries.find((entry) => entry.keys.tab === tab)?.keys.view;
  return { ...(keys.embed === "1" && { panes: "all" }), ...keys, embed: "", tab, view };
}

/**
 * @param {Entry} entry
 * @param {Keys} keys
 * @param {Record<string, unknown>} values  The recording's settings, if they have been loaded.
 */
function findDifferentKeys(entry, keys, values = {}) {
  const names = Object.keys({ ...entry.keys, ...keys }).filter((name) => !PAGE_KEY.test(name) && name !== "embed");
  return names.filter((name) => !isSameValue(keys[name], entry.keys[name]) && !isSameValue(keys[name], values[name]));
}

/** @param {Keys} keys */
function findNearestEntry(keys) {
  /** @param {Entry} entry */
  const getDistance = (entry) =>
    findDifferentKeys(entry, keys).reduce((sum, name) => sum + (SELECTION_KEYS.includes(name) ? 100 : 1), 0);
  return entries
    .filter((entry) => entry.keys.tab === keys.tab && entry.keys.view === keys.view)
    .sort((a, b) => getDistance(a) - getDistance(b))[0];
}

export class SiteRecordings {
  /** True if the displayed result has the reader's settings. */
  isExact = true;
  #request = /** @type {Request} */ ({ entry: undefined, keys: {} });
  #replay = new ReplayTransport((reply) => this.#handleReplay(reply));
  #lastViewByTab = /** @type {Keys} */ ({});
  #pending = new PendingSettings();

  /**
   * @param {string} theme
   * @param {(reply: Reply) => void} onreply
   */
  constructor(theme, onreply) {
    this.theme = theme;
    this.onreply = onreply;
  }

  /** The label of the one control that works, if there is one. */
  get sliderLabel() {
    const { head } = this.#replay;
    return head?.controls?.[head.view.slider]?.label;
  }

  /** @param {string} link */
  openLink(link, scope = "all") {
    const keys = parseKeys(link);
    this.#pending.readLink(link, keys.tab, scope, (key) => PAGE_KEY.test(key) || NON_SETTING_KEYS.includes(key));
    return this.#loadRequest({ entry: findNearestEntry(keys), keys, link });
  }

  /**
   * Applies as much of a message as a recording can. The session also gets it, once there is one.
   * @param {Message} message
   */
  async handleMessage(message) {
    const [request, { head, sample }] = [this.#request, this.#replay];
    if (message.type === "link") await this.openLink(message.link, message.scope);
    else if (message.type === "theme") {
      this.theme = message.theme;
      await this.#loadRequest({ ...request, isHistoryStep: false });
    } else if (message.type === "open") {
      const view = message.view ?? this.#lastViewByTab[message.tab] ?? parseKeys(`tab=${message.tab}`).view;
      const entry = entries.find(({ keys, isDefault }) => isDefault && keys.tab === message.tab && keys.view === view);
      if (entry && entry !== request.entry) await this.#loadRequest({ entry, keys: entry.keys, isHistoryStep: true });
    } else if (message.type === "set" || message.type === "text") {
      const values = message.values ?? { [message.key]: message.text };
      const { [request.entry?.slider ?? ""]: sliderValue, ...others } = values;
      if (head) this.#pending.assign(head.view.tab, values, head.controls ?? {});
      if (Object.keys(others).some((key) => !isSameValue(others[key], sample?.values[key]))) this.#markInexact();
      if (sliderValue !== undefined) await this.#replay.showValues(values);
      else if (head?.view.id === request.keys.view) this.#emitReply({ ...head, view: null, values: sample?.values });
    } else if (!["simulation", "refresh"].includes(message.type)) this.#markInexact();
  }

  prefetchSweep(request = this.#request) {
    if (request.entry) request.sweep ??= fetchFile(request.entry.sweep).then(readArchive, () => null);
    return request.sweep ?? Promise.resolve(null);
  }

  #markInexact() {
    this.isExact = this.#request.matchesOtherKeys = false;
  }

  /** @param {Request} request */
  async #loadRequest(request) {
    const { entry, keys } = request;
    this.#request = request;
    this.isExact = false;
    await this.#replay.openRecording(
      entry && {
        loadInitial: () => fetchFile(entry.initial[this.theme]).then(readArchive),
        loadSweep: () => this.prefetchSweep(request),
      },
    );
    if (!entry || request !== this.#request) return;
    const text = this.#pending.getText(keys.tab, entry.slider) ?? keys[entry.slider];
    if (text === undefined || isSameValue(text, this.#replay.sample?.values[entry.slider])) return;
    this.#replay.showValues({ [entry.slider]: text });
  }

  /** @param {Reply} reply */
  #handleReplay(reply) {
    const [request, { view, values }, { sample, isExact }] = [this.#request, reply, this.#replay];
    if (view && request.entry) {
      const differences = findDifferentKeys(request.entry, request.keys, values).filter((name) => name !== "caption");
      request.matchesOtherKeys ??= differences.every((name) => name === view.slider);
      request.link ??= sample?.link;
      this.isExact = request.matchesOtherKeys && !differences.length;
      this.#lastViewByTab[view.tab] = view.id;
      reply.view = { ...view, isHistoryStep: request.isHistoryStep, caption: request.keys.caption ?? "" };
    } else {
      this.isExact = Boolean(request.matchesOtherKeys) && isExact;
      if (this.isExact) request.link = sample?.link;
    }
    this.#emitReply(reply);
  }

  /** @param {Reply} reply */
  #emitReply(reply) {
    const { tab, slider } = /** @type {Reply} */ (this.#replay.head).view;
    const values = this.#pending.applyToValues(tab, reply.values ?? {}, slider);
    if (JSON.stringify(values) !== JSON.stringify(reply.values)) this.isExact = false;
    const [link, viewLink] = [true, false].map((all) => this.#pending.applyToLink(this.#request.link ?? "", tab, all));
    this.onreply({ ...reply, values, link, viewLink });
  }
}
