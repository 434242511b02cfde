// The lattice as a visitor sees it: canvas, readings, the slow-motion marker and any trouble.
import { el, numberText } from "../util/dom.js";
import { FlashGuard } from "./flashes.js";
import { LatticePainter } from "./painter.js";

const READING_MS = 200;
const LEAP = 0.3; // of density: after this, a reading that waited its turn would contradict the picture
const RATE_MS = 1000;
const HELD_SHOWN_MS = 2000;
const HELD_TO_MENTION = 8; // frames in that time; a rare one is not seen

export const fixed = (value, digits = 3) => value.toFixed(digits).replace(/^-(?=0\.0*$)/, "").replace("-", "−");

export class LatticeScreen {
  #readAt = 0;
  #timer = 0;
  #since = null;
  #rate = null;
  #guard = new FlashGuard();
  #held = 0;
  #heldAt = [];
  #trouble = "";

  /** `showsRate` is false for a recording, whose pace says nothing of the simulation's. */
  constructor({ showsRate, onread }) {
    Object.assign(this, { showsRate, onread });
    this.canvas = el("canvas", { "data-testid": "lattice", role: "img", "aria-label": "The lattice; green sites hold a particle" });
    this.painter = new LatticePainter(this.canvas);
    this.marker = el("div.lattice-marker", { hidden: true });
    this.skipping = el("p.lattice-skipping", { hidden: true }, "Frames skipped to avoid flashing");
    this.sheet = el("div.lattice-sheet", {}, this.canvas, this.marker, this.skipping);
    this.status = el("p.lattice-status", { role: "status" });
    this.node = el("div.lattice", {}, this.sheet, this.status);
    this.readings = el("span.lattice-readings");
  }

  paint(frame) {
    clearTimeout(this.#held);
    const now = performance.now();
    const wait = this.#guard.requestDisplay(frame, now);
    if (wait) {
      this.#heldAt.push(now);
      this.#held = setTimeout(() => this.paint(frame), wait + 1);
      return;
    }
    this.painter.paint(frame);
    if (frame.view && !this.#trouble) this.#showStatus(frame.error && `The simulation stopped.\n${frame.error}`);
    if (Math.abs(frame.density - this.canvas.dataset.density) > LEAP) this.#read();
    else this.#timer ||= setTimeout(() => this.#read(), this.#readAt + READING_MS - now);
  }

  stop() {
    clearTimeout(this.#held);
    clearTimeout(this.#timer);
  }

  /** Rings the site of an attempt; null takes the ring away. */
  mark(attempt) {
    this.marker.hidden = !attempt || !this.painter.frame;
    if (this.marker.hidden) return;
    const [x, y] = this.painter.centreOf(...attempt.site);
    this.marker.style.cssText = `left:${100 * x}%;top:${100 * y}%;--site:${100 / this.painter.frame.size}%`;
  }

  trouble(text) {
    this.#showStatus((this.#trouble = text));
  }

  #showStatus(text) {
    if (this.status.textContent !== text) this.status.textContent = text;
    this.node.classList.toggle("stale", !!text);
  }

  /** Call on a pause, so that the idle time does not count against the rate. */
  forgetRate() {
    this.#since = this.#rate = null;
    if (this.painter.frame) this.#read();
  }

  #read() {
    const now = (this.#readAt = performance.now());
    this.#timer = clearTimeout(this.#timer);
    const { density, sweep, run, view } = this.painter.frame;
    if (run !== this.#since?.run || sweep < this.#since.sweep) {
      this.#since = { run, sweep, now };
    } else if (now - this.#since.now >= RATE_MS) {
      this.#rate = (1000 * (sweep - this.#since.sweep)) / (now - this.#since.now);
      this.#since = { run, sweep, now };
    }
    const rate = this.showsRate && this.#rate ? ` · ${numberText(Number(this.#rate.toPrecision(2)))}/s` : "";
    const count = sweep.toLocaleString("en");
    const parts = view ? [el("span", {}, `step ${count}`)] : [el("b", {}, `density ρ = ${fixed(density)}`), el("span", {}, ` · sweep ${count}`)];
    this.readings.replaceChildren(...parts, el("span", {}, rate));
    this.#heldAt = this.#heldAt.filter((time) => now - time < HELD_SHOWN_MS);
    this.skipping.hidden = this.#heldAt.length < HELD_TO_MENTION;
    if (!this.skipping.hidden) this.#timer = setTimeout(() => this.#read(), READING_MS);
    this.onread?.();
    this.canvas.dataset.sweep = sweep;
    this.canvas.dataset.density = density;
  }
}
