// @ts-check
// Stores the visitor's lattices, as the newest frame of each view, so that they survive a reload.

import { latticesOfTab, paintedLattices } from "../storage/slots.js";
import { base64Of, bytesOf } from "../transport/serialization.js";

/** @typedef {Record<string, unknown>} Settings */
/**
 * @typedef {object} LatticeSnapshot
 * @property {Settings} identity  The settings that the lattice depends on. If one changes, it restarts.
 * @property {Settings} settings  All settings of its last run.
 * @property {Uint8Array} frame
 * @property {boolean} painted
 * @property {boolean} playing
 */

const SAVE_DELAY_MS = 1000;
const [navigationEntry] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
/** A reload or Back restores the stored lattices. A link opens at its seeded initial state. */
const isReturnVisit = navigationEntry?.type !== "navigate";

/**
 * @param {Settings} subset
 * @param {Settings} superset
 */
const isSubset = (subset, superset) => Object.entries(subset).every(([key, value]) => superset[key] === value);

/**
 * @param {LatticeSnapshot} snapshot
 * @param {Settings} settings
 */
export const matchesSettings = (snapshot, settings) => isSubset(snapshot.identity, settings);

/** @param {LatticeSnapshot[]} snapshots */
function serializeSnapshots(snapshots) {
  return snapshots.length
    ? JSON.stringify(snapshots.map((snapshot) => ({ ...snapshot, frame: base64Of(snapshot.frame) })))
    : null;
}

/**
 * @param {string | null} text
 * @returns {LatticeSnapshot[]}
 */
function parseSnapshots(text) {
  return JSON.parse(text ?? "[]").map((/** @type {any} */ snapshot) => ({
    ...snapshot,
    frame: bytesOf(snapshot.frame),
  }));
}

export class LatticeStore {
  /** Ordered by last run, the most recent last. */
  #snapshotsByView = /** @type {Map<unknown, LatticeSnapshot>} */ (new Map());
  /** Lattices painted on a previous visit. Each is restored only for the exact link at which it was painted. */
  #previousSnapshots = /** @type {LatticeSnapshot[]} */ ([]);
  #slot;
  #saveTimer = 0;
  /** Whether this tab writes `paintedLattices`, which all tabs share. */
  #isSharedSlotOwner = false;

  /**
   * @param {boolean} isBare  True for another tab's small lattice, which cannot be painted on.
   * @param {boolean} usesStorage
   */
  constructor(isBare, usesStorage) {
    this.usesStorage = usesStorage && window === top; // the iframes of one page share their storage
    this.#slot = latticesOfTab(isBare ? "bare" : "main");
    if (!this.usesStorage) return;
    const tabSnapshots = parseSnapshots(this.#slot.get());
    this.#previousSnapshots = parseSnapshots(isBare ? null : paintedLattices.get());
    /** The settings of the lattice that a room keeps showing while no view has one. */
    this.lastSettings = tabSnapshots.at(-1)?.settings;
    for (const snapshot of isReturnVisit ? tabSnapshots : []) this.putSnapshot(snapshot);
    addEventListener("pagehide", () => this.saveSnapshots());
    document.addEventListener("visibilitychange", () => document.hidden && this.saveSnapshots());
  }

  /**
   * Returns the snapshot that a view opens with. The caller must check it with `matchesSettings`.
   * @param {Settings} settings
   */
  takeInitialSnapshot(settings) {
    const tabSnapshot = this.getSnapshot(settings.view);
    const previousSnapshot = this.#previousSnapshots.find((snapshot) => isSubset(snapshot.settings, settings));
    this.#previousSnapshots = this.#previousSnapshots.filter((snapshot) => snapshot.identity.view !== settings.view);
    return tabSnapshot && isSubset(tabSnapshot.settings, settings) ? tabSnapshot : (previousSnapshot ?? tabSnapshot);
  }

  /** @param {unknown} view */
  getSnapshot(view) {
    return this.#snapshotsByView.get(view);
  }

  /** @param {LatticeSnapshot} snapshot */
  putSnapshot(snapshot) {
    this.#snapshotsByView.delete(snapshot.identity.view);
    this.#snapshotsByView.set(snapshot.identity.view, snapshot);
    this.#isSharedSlotOwner ||= snapshot.painted;
  }

  /** @param {unknown} view */
  deleteSnapshot(view) {
    this.#snapshotsByView.delete(view);
  }

  /** Saves within `SAVE_DELAY_MS`, in case the browser exits without a `pagehide` event. */
  scheduleSave() {
    this.#saveTimer ||= window.setTimeout(() => this.saveSnapshots(), SAVE_DELAY_MS);
  }

  saveSnapshots() {
    clearTimeout(this.#saveTimer);
    this.#saveTimer = 0;
    if (!this.usesStorage) return;
    const snapshots = [...this.#snapshotsByView.values()];
    this.#slot.set(serializeSnapshots(snapshots));
    if (this.#isSharedSlotOwner)
      paintedLattices.set(serializeSnapshots(snapshots.filter((snapshot) => snapshot.painted)));
  }

  clearSnapshots() {
    this.#snapshotsByView.clear();
    this.#previousSnapshots = [];
    this.saveSnapshots();
  }
}
