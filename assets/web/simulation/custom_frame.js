// @ts-check
// Parses the frames of a user's simulation, which app/live/custom_frames.py writes.

export const CUSTOM_FRAME_MARKER = 256;
const PREFIX_BYTES = 20;
const PALE_TOKENS = ["wash", "faint"];

/**
 * @typedef {object} Metadata
 * @property {string} view
 * @property {"grid" | "rgb" | "points"} kind
 * @property {number} depth  Bits for each palette index.
 * @property {string[]} ramp  Colour tokens, sampled at `colour_count` points.
 * @property {number} colour_count
 * @property {string[]} labels  One for each category, or the two ends of a scale.
 * @property {number} stride
 * @property {Record<string, number | null>} observables
 * @property {Record<string, [number, number, number[]]>} histograms  The lowest edge, the bin width and the counts.
 * @property {string} error
 */
/** @typedef {ReturnType<typeof decodeCustomFrame>} CustomFrame */

/** @param {Uint8Array} bytes */
export function decodeCustomFrame(bytes) {
  const prefix = new DataView(bytes.buffer, bytes.byteOffset, PREFIX_BYTES);
  const payloadStart = PREFIX_BYTES + prefix.getUint32(16, true);
  /** @type {Metadata} */
  const metadata = JSON.parse(new TextDecoder().decode(bytes.subarray(PREFIX_BYTES, payloadStart)));
  return {
    ...metadata,
    columns: prefix.getUint16(0, true),
    rows: prefix.getUint16(2, true),
    run: prefix.getUint16(6, true),
    sweep: prefix.getFloat64(8, true),
    size: 100, // the brush sends percentages
    payload: bytes.subarray(payloadStart),
  };
}

/**
 * @param {CustomFrame} frame
 * @param {number} cell
 */
export function getPaletteIndex({ payload, depth }, cell) {
  const bit = cell * depth;
  return (payload[bit >> 3] >> (8 - depth - (bit & 7))) & ((1 << depth) - 1);
}

/**
 * Returns the position of a palette index along `frame.ramp`, in tokens.
 * @param {CustomFrame} frame
 * @param {number} index
 */
export const getRampPosition = ({ ramp, colour_count }, index) =>
  (index * (ramp.length - 1)) / Math.max(1, colour_count - 1);

/**
 * Returns a cell's contrast with the background, from 0 to 1. Points cover too little to flash.
 * @param {CustomFrame} frame
 * @param {number} cell
 */
export function getContrast(frame, cell) {
  const { kind, payload, ramp } = frame;
  if (kind === "points") return 0;
  if (kind === "rgb") return (2 * payload[3 * cell] + 7 * payload[3 * cell + 1] + payload[3 * cell + 2]) / 2550;
  const position = getRampPosition(frame, getPaletteIndex(frame, cell));
  const lower = Number(!PALE_TOKENS.includes(ramp[Math.floor(position)]));
  const upper = Number(!PALE_TOKENS.includes(ramp[Math.ceil(position)]));
  return lower + (position % 1) * (upper - lower);
}
