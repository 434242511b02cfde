// Reads the frames that app/live/frames.py writes.
import { CUSTOM_FRAME_MARKER, decodeCustomFrame } from "./custom_frame.js";

const FRAME_HEADER_BYTES = 48;
const FRAME_GEOMETRIES = ["square", "triangular", "all-to-all"];

/** `bytes` is a Uint8Array; `bits` in the result shares its memory. */
export function decodeFrame(bytes) {
  const view = new DataView(bytes.buffer, bytes.byteOffset, FRAME_HEADER_BYTES);
  const short = (index) => view.getUint16(2 * index, true);
  if (short(2) === CUSTOM_FRAME_MARKER) return decodeCustomFrame(bytes);
  const real = (index) => view.getFloat64(8 + 8 * index, true);
  return {
    side: short(0),
    size: short(1),
    geometry: FRAME_GEOMETRIES[short(2)],
    run: short(3),
    sweep: real(0),
    density: real(1),
    energy: real(2),
    temperature: real(3),
    mu: real(4),
    bytes,
    bits: bytes.subarray(FRAME_HEADER_BYTES),
  };
}

export function siteIsOccupied(frame, site) {
  return (frame.bits[site >> 3] >> (7 - (site & 7))) & 1;
}
