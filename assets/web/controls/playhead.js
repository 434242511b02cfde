// Play, step and scrub through the steps of a result.

import { el, icon, iconButton, prose } from "../util/dom.js";

export class Playhead {
  constructor(name, spec, page) {
    Object.assign(this, { name, spec, page, steps: 0, value: -1 });
    this.play = iconButton("play", "Play", () => this.toggle());
    this.play.classList.add("primary");
    const step = iconButton("step", "Step", () => this.go(this.at >= this.steps ? 0 : this.at + 1, false));
    this.range = el("input", {
      type: "range", min: 0, "aria-label": spec.label, oninput: () => this.go(this.range.valueAsNumber, false),
    });
    this.count = el("span.count");
    const top = el("div.top", {}, el("span.label", {}, prose(spec.label)), this.count);
    this.node = el("div.control.playhead", { style: "--own:var(--state)" }, this.play, step, el("div.track", {}, top, this.range));
  }

  get at() {
    return this.value < 0 ? this.steps : Math.min(this.value, this.steps);
  }

  set(value) {
    this.value = value;
    Object.assign(this.range, { max: this.steps, value: this.at });
    this.count.textContent = `${this.at} of ${this.steps}`;
    this.node.style.setProperty("--filled", this.at / (this.steps || 1));
  }

  // The next step waits for this one's picture, so a slow link plays slowly and skips nothing.
  show(result) {
    this.steps = result.steps ?? 0;
    this.set(this.value);
    if (!this.playing || this.timer) return;
    if (this.at >= this.steps) return this.setPlaying(false);
    const wait = this.asked + 1000 * this.spec.seconds - performance.now();
    this.timer = setTimeout(() => this.go(this.at + 1, true), wait);
  }

  toggle() {
    if (this.playing) this.setPlaying(false);
    else this.go(this.at >= this.steps ? 0 : this.at + 1, true);
  }

  go(step, playing) {
    this.setPlaying(playing);
    this.asked = performance.now();
    // The end is stored as "the last", so that a new cue shows its outcome.
    this.set(step >= this.steps ? -1 : step);
    this.page.set({ [this.name]: this.value });
  }

  setPlaying(playing) {
    this.timer = clearTimeout(this.timer);
    this.playing = playing;
    this.play.replaceChildren(icon(playing ? "pause" : "play"));
    this.play.title = this.play.ariaLabel = playing ? "Pause" : "Play";
  }

  destroy() {
    clearTimeout(this.timer);
  }
}
