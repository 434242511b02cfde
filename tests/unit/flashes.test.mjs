import assert from "node:assert/strict";
import { test } from "node:test";
import { FlashGuard } from "../../assets/web/simulation/flashes.js";

/** Those of 60 frames in one second that are shown. `getByte` gives each frame's repeated byte. */
function selectShownFrames(getByte) {
  const guard = new FlashGuard();
  const frames = Array.from({ length: 60 }, (_, index) => ({
    side: 24,
    bits: new Uint8Array(72).fill(getByte(index)),
  }));
  return frames.filter((frame, index) => !guard.requestDisplay(frame, (index * 1000) / 60));
}

test("a lattice that alternates between empty and full changes at most four times a second", () => {
  const shown = selectShownFrames((index) => 255 * (index % 2)).map(({ bits }) => bits[0]);
  const changeCount = shown.slice(1).filter((byte, index) => byte !== shown[index]).length;
  assert.equal(changeCount, 4);
});

test("a lattice that only fills is never delayed", () => {
  assert.equal(selectShownFrames((index) => 2 ** Math.floor(index / 7) - 1).length, 60);
});
