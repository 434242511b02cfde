import assert from "node:assert/strict";
import { test } from "node:test";
import { ReplayTransport } from "../../assets/web/transport/replay_transport.js";

function createRecording(name, kind, steps) {
  const head = { view: { slider: "step" }, controls: { step: { kind } } };
  const loadArchive = async () => ({ head, samples: steps.map((step) => ({ values: { step }, result: name })) });
  return { loadInitial: loadArchive, loadSweep: loadArchive };
}

test("the nearest sample is displayed, and only an equal one is exact", async () => {
  const replay = new ReplayTransport(() => {});
  replay.openRecording(createRecording("a", "number", [0, 4, Infinity]));
  for (const [step, expected] of [
    [3, [4, false]],
    ["4", [4, true]],
    [Infinity, [Infinity, true]],
  ]) {
    await replay.showValues({ step });
    assert.deepEqual([replay.sample.values.step, replay.isExact], expected);
  }
});

test("a playhead at -1 displays the last step", async () => {
  const replay = new ReplayTransport(() => {});
  replay.openRecording(createRecording("a", "playhead", [1, 7, 0]));
  await replay.showValues({ step: -1 });
  assert.deepEqual([replay.sample.values.step, replay.isExact], [7, true]);
});

test("a recording that is replaced while it loads is never displayed", async () => {
  const results = [];
  const replay = new ReplayTransport(({ result }) => results.push(result));
  await Promise.all(["a", "b"].map((name) => replay.openRecording(createRecording(name, "number", [0]))));
  assert.deepEqual(results, ["b"]);
});
