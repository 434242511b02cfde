// @ts-check
// The state machine of a lesson: predict, run, reveal, next scene. It uses no DOM.
// The panel, the slides and the article render its state.

/** @typedef {"run" | "answer" | null} Stage  How far a scene has advanced; the link key `reached`. */

/** @param {any} scene */
const hasAnswer = ({ prose: { explanation, equation, derivation }, claims, choices }) =>
  Boolean(explanation || equation || derivation || claims.length || choices.length);

/**
 * Events: "change" after each transition; "open" before a scene's link is loaded; "close";
 * "restart" when a lesson starts from its beginning; "experiment" when the experiment's text moves the figure.
 */
export class LessonController extends EventTarget {
  lesson = /** @type {any} */ (null);
  index = 0;
  stage = /** @type {Stage} */ (null);
  hasTriedExperiment = false;

  /**
   * @param {typeof import("./progress.js").progressStore} store
   * @param {(link: string) => void} loadLink  Displays a scene's figure.
   */
  constructor(store, loadLink) {
    super();
    this.store = store;
    this.loadLink = loadLink;
  }

  get scene() {
    return this.lesson?.scenes[this.index] ?? null;
  }

  get isRevealed() {
    return this.stage === "answer";
  }

  get hasRun() {
    return this.stage === "run" || this.isRevealed;
  }

  /** True if the audience can see the outcome, so that a vote would not be a prediction. */
  get isOutcomeVisible() {
    return this.hasRun || this.hasTriedExperiment;
  }

  get isLastScene() {
    return this.index + 1 === this.lesson.scenes.length;
  }

  /** The link of the figure at the current stage. */
  get link() {
    return (this.hasRun && this.scene.run) || this.scene.link;
  }

  /** The text of the student's choice in this scene. */
  get answer() {
    return this.store.readProgress().answers[this.scene.id];
  }

  /** The label of what `advanceLesson` does. */
  get nextAction() {
    if (this.scene.run && !this.hasRun) return "Run it";
    if (hasAnswer(this.scene) && !this.isRevealed) return "Reveal";
    return this.isLastScene ? "Finish" : "Next";
  }

  /**
   * Sets the position without loading a figure or emitting an event.
   * @type {(lesson: any, index: number, stage?: Stage) => void}
   */
  selectScene(lesson, index, stage = null) {
    Object.assign(this, { lesson, index, stage, hasTriedExperiment: false });
  }

  /** @type {(lesson: any, index: number, stage?: Stage) => void} */
  openScene(lesson, index, stage = null) {
    const detail = { wasClosed: !this.lesson, isSameScene: lesson.id === this.lesson?.id && index === this.index };
    this.selectScene(lesson, index, stage);
    this.emitEvent("open", detail);
    this.loadLink(this.link);
    this.notifyChange();
  }

  closeLesson({ offersUndo = true } = {}) {
    this.selectScene(null, 0);
    this.emitEvent("close", { offersUndo });
    this.notifyChange();
  }

  advanceLesson() {
    const action = this.nextAction;
    if (action === "Next") return this.openScene(this.lesson, this.index + 1);
    if (action !== "Finish") return this.setStage(action === "Reveal" ? "answer" : "run");
    this.store.updateProgress((progress) => {
      progress.place = null;
      progress.revealed[this.scene.id] = true;
    });
    this.closeLesson();
  }

  goBack() {
    if (this.lesson) this.openScene(this.lesson, this.hasRun ? this.index : Math.max(this.index - 1, 0));
  }

  /** @param {Stage} stage */
  setStage(stage) {
    const startsExperiment = this.scene.run && !this.hasRun;
    this.stage = stage;
    if (startsExperiment) this.loadLink(this.link);
    this.notifyChange();
  }

  /** @param {string} text */
  recordAnswer(text) {
    this.store.updateProgress(({ answers }) => {
      answers[this.scene.id] = text;
    });
  }

  markExperimentTried() {
    this.hasTriedExperiment = true;
    this.emitEvent("experiment");
  }

  notifyChange() {
    if (this.isRevealed)
      this.store.updateProgress(({ revealed }) => Object.assign(revealed, { [this.scene.id]: true }));
    this.emitEvent("change");
  }

  /** @type {(type: string, detail?: object) => void} */
  emitEvent(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
