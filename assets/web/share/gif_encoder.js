// @ts-check
// Encodes a looping GIF in which each frame stores only the pixels that differ from the previous frame.

/*! gifenc: Copyright (c) 2017 Matt DesLauriers, MIT licence. */
import { GIFEncoder, nearestColorIndex, quantize } from "gifenc";

const MAX_COLOURS = 255; // one more palette entry marks unchanged pixels
const DO_NOT_DISPOSE = 1;

/** @param {number} colour */
const toChannels = (colour) => [colour & 255, (colour >> 8) & 255, (colour >> 16) & 255];

/**
 * Returns a palette, which is exact up to MAX_COLOURS, and each colour's index in it.
 * @param {Uint32Array} pixels
 */
function createPalette(pixels) {
  const counts = /** @type {Map<number, number>} */ (new Map());
  for (const colour of pixels) counts.set(colour, (counts.get(colour) ?? 0) + 1);
  const colours = [...counts].sort((a, b) => b[1] - a[1]).map(([colour]) => colour);
  const palette = colours.length > MAX_COLOURS ? quantize(new Uint8Array(pixels.buffer), MAX_COLOURS) : [];
  // gifenc merges colours that are equal in RGB565, so unused entries go to the most frequent colours.
  palette.push(...colours.slice(0, MAX_COLOURS - palette.length).map(toChannels));
  const indices = new Map(colours.map((colour) => [colour, nearestColorIndex(palette, toChannels(colour))]));
  return { palette, indices };
}

/**
 * @param {AsyncIterable<ImageData> | Iterable<ImageData>} frames  All of one size.
 * @param {number[]} durations  In milliseconds.
 */
export async function encodeGif(frames, durations) {
  const [encoder, delays] = [GIFEncoder(), durations.values()];
  let previous = /** @type {Uint32Array | null} */ (null);
  for await (const { data, width, height } of frames) {
    const pixels = new Uint32Array(data.buffer);
    const changed = [];
    for (let i = 0; i < pixels.length; i++) if (pixels[i] !== previous?.[i]) changed.push(i);
    const { palette, indices } = createPalette(new Uint32Array(changed).map((i) => pixels[i]));
    const transparentIndex = palette.push([0, 0, 0]) - 1;
    const indexed = new Uint8Array(pixels.length).fill(transparentIndex);
    for (const i of changed) indexed[i] = indices.get(pixels[i]) ?? 0;
    const options = { palette, transparent: !!previous, transparentIndex, dispose: DO_NOT_DISPOSE };
    encoder.writeFrame(indexed, width, height, { ...options, delay: delays.next().value ?? 0 });
    previous = pixels;
  }
  encoder.finish();
  return new Blob([encoder.bytes()], { type: "image/gif" });
}
