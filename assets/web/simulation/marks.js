// Moves the plots' live marks to the numbers in each frame's header.
import { createObservableTables } from "./custom_marks.js";

const POINTS = 320; // across one window of the trace
const EARLIER_CYCLES = 3;
const REDRAW_MS = 60;

/** The readings so far. It outlives the pane, so a change of theme keeps the trace. */
export class History {
  points = [];
  window = { sweeps: 1000, cyclic: false };

  add({ run, sweep, density, mu, energy, observables }) {
    if (run !== this.run || sweep < this.points.at(-1)?.sweep) this.points = [];
    this.run = run;
    const { points, window } = this;
    // The newest reading is always there; it stays only if it is far enough from the one before.
    if (points.length > 1 && points.at(-1).sweep - points.at(-2).sweep < window.sweeps / POINTS) points.pop();
    points.push({ sweep, density, mu, energy, observables });
    const kept = window.sweeps * (window.cyclic ? 1 + EARLIER_CYCLES : 1);
    while (points[0].sweep < sweep - kept) points.shift();
  }
}

function heightAt({ x, y }, at) {
  const right = Math.max(1, x.findIndex((value) => value >= at));
  return y[right - 1] + ((y[right] - y[right - 1]) * (at - x[right - 1])) / (x[right] - x[right - 1]);
}

export class Marks {
  #timer = 0;
  #drawnAt = 0;
  #tables = {};
  #nextPlot = 0;
  #stalePlotCount = 0;

  constructor(history, painter, setTable, observablePanes) {
    Object.assign(this, { history, painter, setTable, observablePanes });
  }

  show(tables) {
    this.#tables = tables;
    if (tables.window) this.history.window = { sweeps: tables.window.sweeps[0], cyclic: !!tables.window.cyclic[0] };
    if (this.observablePanes) for (const table of this.#createObservableTables()) this.setTable(...table);
    else this.#draw();
  }

  /** A plot costs far more to repaint than the lattice, so it follows at a lower rate. */
  redraw() {
    this.#stalePlotCount = 2 * Object.keys(this.observablePanes ?? {}).length;
    this.#schedule();
  }

  #schedule() {
    this.#timer ||= setTimeout(() => this.#draw(), this.#drawnAt + REDRAW_MS - performance.now());
  }

  stop() {
    this.#timer = clearTimeout(this.#timer);
  }

  #createObservableTables() {
    return createObservableTables(this.observablePanes, this.history.points, this.painter.frame);
  }

  /** One plot at a time, because repainting them all takes longer than a frame. */
  #drawNextPlot() {
    const tables = this.#createObservableTables();
    if (tables.length) this.setTable(...tables[this.#nextPlot++ % tables.length]);
    if (--this.#stalePlotCount > 0) this.#schedule();
  }

  #draw() {
    this.stop();
    this.#drawnAt = performance.now();
    const { points, window } = this.history;
    if (this.observablePanes) return this.#drawNextPlot();
    const now = points.at(-1);
    if (!now || !this.#tables.window) return;
    const set = (name, chosen, x) => this.setTable(name, { x: chosen.map(x), y: chosen.map((point) => point.density) });
    if (window.cyclic) {
      const into = (point) => point.sweep % window.sweeps;
      const began = now.sweep - into(now);
      set("trace", points.filter((point) => point.sweep >= began), into);
      set("earlier", points.filter((point) => point.sweep < began), into);
    } else {
      set("trace", points, (point) => point.sweep - now.sweep);
      this.setTable("earlier", { x: [], y: [] });
    }
    if (this.#tables.isotherm) {
      set("loop", points.filter((point) => point.sweep > now.sweep - window.sweeps), (point) => point.mu);
      set("now", [now], (point) => point.mu);
    }
    const { density } = this.painter.frame ?? now; // the newest frame may have been held back
    if (this.#tables.potential) this.setTable("ball", { x: [density], y: [heightAt(this.#tables.potential, density)] });
  }
}
