import assert from "node:assert/strict";
import { test } from "node:test";
import { MessageQueue } from "../../assets/web/transport/message_queue.js";

function createQueue(initialMessages = []) {
  const sent = [];
  const queue = new MessageQueue(
    { getInitialMessages: () => initialMessages, handleReply() {}, updateBusyState() {} },
    (text) => sent.push(text),
  );
  return { queue, sent, acknowledge: () => queue.handleReply({ acknowledged: queue.batchCount }) };
}

test("messages wait for the session and follow its initial messages", () => {
  const { queue, sent } = createQueue([{ type: "link" }]);
  queue.sendMessage({ type: "press" });
  assert.deepEqual(sent, []);
  queue.startSending();
  assert.deepEqual(sent.map(JSON.parse), [[{ type: "link" }, { type: "press" }]]);
});

test("settings merge while a batch is in flight, and a stale reply releases nothing", () => {
  const { queue, sent, acknowledge } = createQueue();
  queue.startSending();
  for (const values of [{ beta: 1 }, { beta: 2, head: 4 }, { beta: 3 }]) queue.sendMessage({ type: "set", values });
  queue.handleReply({ acknowledged: 0 });
  assert.equal(sent.length, 1);
  acknowledge();
  assert.deepEqual(JSON.parse(sent[1]), [{ type: "set", values: { beta: 3, head: 4 } }]);
  assert.equal(queue.isSettingPending("head"), true);
  acknowledge();
  assert.deepEqual([queue.isSettingPending("head"), queue.isIdle], [false, true]);
});

test("the segments of a stroke are joined only where they meet", () => {
  const { queue, sent } = createQueue();
  for (const path of ["ab", "bc", "xy"]) queue.sendMessage({ type: "pointer", path: [...path] });
  queue.startSending();
  const paths = JSON.parse(sent[0]).map(({ path }) => path.join(""));
  assert.deepEqual(paths, ["abc", "xy"]);
});

test("infinity is written as Python reads it, and text that resembles its placeholder is unchanged", () => {
  const { queue, sent } = createQueue([{ beta: Infinity, text: '{"$infinity":1}' }]);
  queue.startSending();
  assert.equal(sent[0], String.raw`[{"beta":Infinity,"text":"{\"$infinity\":1}"}]`);
});
