// @ts-check
// Fills the trace and the histogram of each observable of a user's simulation.

/** @typedef {{ sweep: number, observables: Record<string, number | null> }} Reading */

/**
 * Returns each plot's name and columns.
 * @param {Record<string, [string, string]>} panes  The names of each observable's trace and histogram.
 * @param {Reading[]} readings
 * @param {import("./custom_frame.js").CustomFrame | null} frame
 */
export function createObservableTables(panes, readings, frame) {
  const x = readings.map(({ sweep }) => sweep - readings[readings.length - 1].sweep);
  return Object.entries(panes).flatMap(([name, [trace, histogram]]) => {
    const y = readings.map(({ observables }) => observables[name] ?? Number.NaN);
    // Without data, each plot gets an invisible mark, because Bokeh needs one for its ranges.
    const [low, width, top] = frame?.histograms[name] ?? [0, 1, [0]];
    const left = top.map((_, bin) => low + bin * width);
    return [
      [trace, y.some(Number.isFinite) ? { x, y } : { x: [0], y: [0] }],
      [histogram, { left, right: left.map((edge) => edge + width), bottom: top.map(() => 0), top }],
    ];
  });
}

/**
 * Returns a column for the step and for each observable, without the rows that are not finite.
 * @param {Reading[]} readings
 */
export function toObservableColumns(readings) {
  const rows = readings
    .map(({ sweep, observables }) => ({ step: sweep, ...observables }))
    .filter((row) => Object.values(row).every(Number.isFinite));
  const names = /** @type {"step"[]} */ (Object.keys(rows[0] ?? {}));
  return Object.fromEntries(names.map((name) => [name, rows.map((row) => row[name])]));
}
