// Taps and handles on a plot. A handle is a real button, so touch and the keyboard work on it
// while the rest of the plot still scrolls the page.

import { getPlotFrame, addRepaintListener } from "./bokeh.js";
import { el } from "../util/dom.js";
import { getCssScale } from "../util/geometry.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SIDEWAYS_PX = 12;
const MOST_UNCROWDED = 12; // more handles than this would leave a finger nowhere to scroll from
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class PlotInput {
  constructor(pane) {
    this.pane = pane;
    this.buttons = new Map(pane.spec.handles.map(({ table }) => [table, []]));
    this.layer = el("div.plot-input");
    if (pane.spec.tap) this.layer.append(this.tapArea(pane.spec.tap));
    pane.body.append(this.layer);
    addRepaintListener(pane.view, () => this.place());
    this.place();
  }

  // A position in the pane's pixels, kept inside the axes, in the plot's own units.
  toData(left, top) {
    const { bbox, x_scale, y_scale } = getPlotFrame(this.pane.view);
    return {
      x: x_scale.invert(clamp(left, bbox.left, bbox.right)),
      y: y_scale.invert(clamp(top, bbox.top, bbox.bottom)),
    };
  }

  pointer(event) {
    const box = this.layer.getBoundingClientRect();
    const scale = getCssScale(this.layer);
    return [(event.clientX - box.left) / scale, (event.clientY - box.top) / scale];
  }

  // How far an arrow key moves, in pixels.
  nudge(event) {
    if (!ARROWS[event.key]) return null;
    event.preventDefault();
    event.stopPropagation();
    const { width, height } = getPlotFrame(this.pane.view).bbox;
    const share = event.shiftKey ? 0.1 : 0.02;
    return [ARROWS[event.key][0] * share * width, ARROWS[event.key][1] * share * height];
  }

  tapArea({ label, follow }) {
    const cursor = el("span.cursor", { style: "left:50%;top:50%" });
    const tap = (at) => this.pane.host.send("tap", this.toData(...at), { replace: follow });
    const byMouse = (event) => follow && event.pointerType === "mouse" && event.buttons === 1;
    this.area = el("div.tap", {
      tabindex: 0,
      role: "application",
      "aria-label": `${label}. Arrow keys move the cursor, and Enter picks.`,
      title: label,
      onclick: (event) => event.detail < 2 && tap(this.pointer(event)), // a double click is one tap
      onpointermove: (event) => byMouse(event) && tap(this.pointer(event)),
      onkeydown: (event) => {
        const { offsetLeft, offsetTop, offsetWidth, offsetHeight } = this.area;
        if (event.key === "Enter") tap([offsetLeft + cursor.offsetLeft, offsetTop + cursor.offsetTop]);
        const [dx, dy] = this.nudge(event) ?? [0, 0];
        cursor.style.left = `${clamp(cursor.offsetLeft + dx, 0, offsetWidth)}px`;
        cursor.style.top = `${clamp(cursor.offsetTop + dy, 0, offsetHeight)}px`;
      },
    }, cursor);
    return this.area;
  }

  handle({ table, label, axis }, index) {
    const { host, spec } = this.pane;
    const drag = (left, top) => {
      const { x, y } = this.pane.tables[table];
      const to = this.toData(left, top);
      const at = { x: axis.includes("x") ? to.x : x[index], y: axis.includes("y") ? to.y : y[index] };
      host.send(`drag ${table}`, { ...at, index }, { replace: true });
    };
    const remove = () => spec.events.includes(`remove ${table}`) && host.send(`remove ${table}`, { index });
    let grip = null;
    let clicked = false; // a double click whose first half made this handle must not remove it
    let unsureAt = null; // where a finger came down that may be scrolling
    let aim = null; // where the arrow keys have got to, since a handle may snap back
    const button = el(`button.handle.${axis}`, {
      type: "button",
      "aria-label": `${label} ${index + 1}. Drag it, or use the arrow keys.`,
      "data-handle": table,
      onpointerdown: (event) => {
        const [left, top] = this.pointer(event);
        grip = [left - button.offsetLeft, top - button.offsetTop];
        aim = null;
        unsureAt = event.pointerType === "touch" && button.matches(".crowded:not(:focus)") ? event.clientX : null;
        button.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => {
        if (unsureAt !== null && Math.abs(event.clientX - unsureAt) < SIDEWAYS_PX) return;
        unsureAt = null;
        if (grip) drag(...this.pointer(event).map((value, i) => value - grip[i]));
      },
      onlostpointercapture: () => (grip = null),
      onblur: () => (aim = null),
      onclick: ({ detail }) => {
        if (detail === 2 && clicked) remove();
        clicked = detail === 1;
      },
      onkeydown: (event) => {
        if (event.key === "Delete" || event.key === "Backspace") remove();
        const step = this.nudge(event);
        if (!step) return;
        const { left, right, top, bottom } = getPlotFrame(this.pane.view).bbox;
        aim ??= [button.offsetLeft, button.offsetTop];
        aim = [clamp(aim[0] + step[0], left, right), clamp(aim[1] + step[1], top, bottom)];
        drag(...aim);
      },
    });
    this.layer.append(button);
    return button;
  }

  place() {
    const { bbox, x_scale, y_scale } = getPlotFrame(this.pane.view);
    if (this.area) {
      this.area.style.cssText = `left:${bbox.left}px;top:${bbox.top}px;width:${bbox.width}px;height:${bbox.height}px`;
    }
    for (const spec of this.pane.spec.handles) {
      const { x = [], y = [] } = this.pane.tables[spec.table] ?? {};
      const buttons = this.buttons.get(spec.table);
      while (buttons.length > x.length) buttons.pop().remove();
      while (buttons.length < x.length) buttons.push(this.handle(spec, buttons.length));
      buttons.forEach((button, i) => {
        button.classList.toggle("crowded", x.length > MOST_UNCROWDED);
        button.style.left = `${clamp(x_scale.compute(x[i]), bbox.left, bbox.right)}px`;
        button.style.top = `${clamp(y_scale.compute(y[i]), bbox.top, bbox.bottom)}px`;
      });
    }
  }
}
