import assert from "node:assert/strict";
import { test } from "node:test";
import { LessonController } from "../../assets/web/lessons/lesson_controller.js";

const createScene = (id, fields) => ({ id, link: `?${id}`, run: "", prose: {}, claims: [], choices: [], ...fields });
const LESSON = { id: "demo", scenes: [createScene("a", { run: "?a-run", choices: [{}] }), createScene("b")] };

function createController() {
  const [links, progress] = [[], { answers: {}, revealed: {}, place: {} }];
  const store = { readProgress: () => progress, updateProgress: (mutate) => mutate(progress) };
  return { lessons: new LessonController(store, (link) => links.push(link)), links, progress };
}

test("advancing runs, reveals, opens the next scene and finishes", () => {
  const { lessons, links, progress } = createController();
  const actions = [];
  lessons.openScene(LESSON, 0);
  while (lessons.lesson) {
    actions.push(lessons.nextAction);
    lessons.advanceLesson();
  }
  assert.deepEqual(actions, ["Run it", "Reveal", "Next", "Finish"]);
  assert.deepEqual(links, ["?a", "?a-run", "?b"]);
  assert.deepEqual([progress.revealed, progress.place], [{ a: true, b: true }, null]);
});

test("going back resets a scene that has run before it leaves the scene", () => {
  const { lessons } = createController();
  lessons.openScene(LESSON, 1, "run");
  lessons.goBack();
  assert.deepEqual([lessons.index, lessons.stage], [1, null]);
  lessons.goBack();
  assert.equal(lessons.index, 0);
});

test("revealing an answer directly also runs the experiment, once", () => {
  const { lessons, links } = createController();
  lessons.selectScene(LESSON, 0);
  lessons.recordAnswer("yes");
  lessons.setStage("answer");
  lessons.setStage("answer");
  assert.deepEqual([links, lessons.answer], [["?a-run"], "yes"]);
});
