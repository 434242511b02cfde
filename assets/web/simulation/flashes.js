// @ts-check
// Delays frames that would make the lattice flash. The simulation itself is unaffected.
//
// A flash is a large area that turns brighter and then darker, or the reverse (WCAG 2.3.1). Each
// ninth of the picture may change direction only four times a second, which makes two flashes.

import { getContrast } from "./custom_frame.js";
import { siteIsOccupied } from "./frame.js";

const BLOCKS_PER_SIDE = 3;
const MIN_DENSITY_CHANGE = 0.12; // a tenth of full brightness, in the theme with the most contrast
const MIN_REVERSAL_INTERVAL_MS = 250;
const MAX_SAMPLES_PER_SIDE = 150;

/** @typedef {{ side: number, bits: Uint8Array } | import("./custom_frame.js").CustomFrame} Frame */
/** @typedef {{ extreme: number, direction: number, reversedAt: number }} DensityTrend */

/** @param {Frame} frame */
function computeBlockDensities(frame) {
  const sums = new Array(BLOCKS_PER_SIDE ** 2).fill(0);
  const counts = new Array(BLOCKS_PER_SIDE ** 2).fill(0);
  const { rows, columns } = "view" in frame ? frame : { rows: frame.side, columns: frame.side };
  // It is odd, so that both colours of a chequerboard count.
  const stride = Math.ceil(Math.max(rows, columns) / MAX_SAMPLES_PER_SIDE) | 1;
  for (let row = 0; row < rows; row += stride) {
    const firstBlock = BLOCKS_PER_SIDE * Math.floor((BLOCKS_PER_SIDE * row) / rows);
    for (let column = 0; column < columns; column += stride) {
      const block = firstBlock + Math.floor((BLOCKS_PER_SIDE * column) / columns);
      const cell = row * columns + column;
      sums[block] += "view" in frame ? getContrast(frame, cell) : siteIsOccupied(frame, cell);
      counts[block] += 1;
    }
  }
  return sums.map((sum, block) => sum / (counts[block] || 1));
}

export class FlashGuard {
  /** @type {DensityTrend[]} */
  #trends = [];

  /**
   * Returns the delay in milliseconds before `frame` may be shown. If that is 0, records the frame as shown.
   * @param {Frame} frame
   * @param {number} now
   */
  requestDisplay(frame, now) {
    let delayMs = 0;
    const nextTrends = computeBlockDensities(frame).map((density, block) => {
      const trend = this.#trends[block] ?? { extreme: density, direction: 0, reversedAt: -Infinity };
      const change = density - trend.extreme;
      if (change * trend.direction > 0) return { ...trend, extreme: density };
      if (Math.abs(change) < MIN_DENSITY_CHANGE) return trend;
      delayMs = Math.max(delayMs, trend.reversedAt + MIN_REVERSAL_INTERVAL_MS - now);
      return { extreme: density, direction: Math.sign(change), reversedAt: now };
    });
    if (!delayMs) this.#trends = nextTrends;
    return delayMs;
  }
}
