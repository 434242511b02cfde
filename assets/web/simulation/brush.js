// Paints and erases particles by mouse, finger or keyboard.
import { el } from "../util/dom.js";

const STROKE_MS = 30;
const SIDEWAYS_PX = 16;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ICONS = {
  Paint: '<path d="M4 20l1-4.5L16.5 4 20 7.5 8.5 19z"/><path d="M14 6.5l3.5 3.5"/>',
  Erase: '<path d="M8 20l-4.5-4.5L14 5l6.5 6.5L12 20zM8.5 10.5L15 17M12 20h8"/>',
};

export class Brush {
  #tool = null;
  #stroke = null;
  #at = [0.5, 0.5];
  #sentAt = 0;

  constructor(screen, stroke) {
    Object.assign(this, { screen, stroke });
    this.buttons = Object.keys(ICONS).map((tool) => this.#button(tool));
    this.outline = el("div.lattice-brush");
    screen.sheet.append(this.outline);
    screen.sheet.classList.add("brushable");
    const { canvas } = screen;
    Object.assign(canvas, { tabIndex: 0, role: "application" });
    canvas.ariaLabel += ". Arrow keys move the brush, Enter paints and Delete erases";
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = () => this.#release();
    canvas.onpointercancel = () => (this.#stroke = null);
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onkeydown = (event) => this.#key(event);
  }

  resize(radius, size) {
    this.outline.style.width = `${(200 * Math.max(radius, 0.5)) / size}%`;
  }

  #button(tool) {
    const button = el("button.round.tool", { type: "button", "aria-label": tool, title: tool, "aria-pressed": false });
    button.innerHTML = `<span class="icon" aria-hidden="true"><svg viewBox="0 0 24 24">${ICONS[tool]}</svg></span>`;
    button.onclick = () => {
      this.#tool = this.#tool === tool ? null : tool;
      for (const other of this.buttons) other.ariaPressed = other.ariaLabel === this.#tool;
      this.screen.sheet.classList.toggle("armed", !!this.#tool);
    };
    return button;
  }

  #press(event) {
    if (!event.isPrimary) return;
    event.target.setPointerCapture(event.pointerId);
    this.#move(event);
    const opposite = event.shiftKey || event.button === 2;
    this.#stroke = { from: this.#at, filled: (this.#tool !== "Erase") !== opposite };
    // Until a tool is chosen a finger may be scrolling, so only a tap or a sideways start paints.
    if (event.pointerType === "touch" && !this.#tool) this.#stroke.unsureAt = event.clientX;
    else this.#extend();
  }

  #move(event) {
    if (!event.isPrimary) return;
    const { left, top, width, height } = event.target.getBoundingClientRect();
    this.#place((event.clientX - left) / width, (event.clientY - top) / height);
    if (!this.#stroke || Math.abs(event.clientX - this.#stroke.unsureAt) < SIDEWAYS_PX) return;
    if (performance.now() - this.#sentAt >= STROKE_MS) this.#extend();
  }

  #release() {
    if (this.#stroke && (this.#stroke.from !== this.#at || "unsureAt" in this.#stroke)) this.#extend();
    this.#stroke = null;
  }

  #key(event) {
    const filled = { Enter: this.#tool !== "Erase", Delete: false, Backspace: false }[event.key];
    if (event.key in ARROWS) this.#place(...this.#at.map((value, axis) => value + ARROWS[event.key][axis] / 32));
    else if (filled !== undefined) this.#paint(this.#at, filled);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  #place(...point) {
    const [x, y] = (this.#at = point.map((value) => Math.min(1, Math.max(0, value))));
    Object.assign(this.outline.style, { left: `${100 * x}%`, top: `${100 * y}%` });
  }

  #extend() {
    this.#paint(this.#stroke.from, this.#stroke.filled);
    this.#stroke = { from: this.#at, filled: this.#stroke.filled };
  }

  #paint(from, filled) {
    const size = this.screen.painter.frame?.size;
    const site = ([x, y]) => [y * size - 0.5, x * size - 0.5];
    if (size) this.stroke({ start: site(from), end: site(this.#at), filled });
    this.#sentAt = performance.now();
  }
}
