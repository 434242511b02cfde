// Plays a recording in a loop. To a pane it looks like the live lattice.
import { decodeFrame } from "./frame.js";
import { History } from "./marks.js";

export class RecordingPlayer {
  history = new History();
  #recording = null;
  #at = 0;
  #timer = 0;
  #visible = true;
  /** On paper, the first frame would often be an empty lattice. */
  #showEnd = () => this.#recording && this.#seek(this.#recording.frame.length - 1);

  constructor(playing) {
    this.playing = playing;
  }

  attach(pane) {
    this.pane = pane;
    addEventListener("beforeprint", this.#showEnd);
  }

  detach() {
    removeEventListener("beforeprint", this.#showEnd);
    this.setVisible(false);
  }

  /** The place is kept, so that moving the slider compares like with like. */
  load(recording) {
    this.#recording = recording;
    this.#seek(Math.min(this.#at, recording.frame.length - 1));
  }

  setVisible(visible) {
    this.#visible = visible;
    this.#schedule();
  }

  play(playing) {
    this.playing = playing;
    this.#schedule();
  }

  step() {
    this.#seek((this.#at + 1) % this.#recording.frame.length);
  }

  reset() {
    this.#seek(0);
  }

  #seek(at) {
    this.#at = at;
    const frames = this.#recording.frame.slice(0, at + 1).map(decodeFrame);
    this.history.points = [];
    for (const frame of frames) this.history.add(frame);
    this.pane.paint(frames[at]);
    this.pane.attempt(this.#recording.attempt?.[at] ?? null);
    this.#schedule();
  }

  #schedule() {
    clearTimeout(this.#timer);
    if (!(this.playing && this.#visible && this.#recording)) return;
    this.#timer = setTimeout(() => this.step(), 1000 * this.#recording.seconds[this.#at]);
  }
}
