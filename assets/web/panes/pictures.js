// A grid of pictures, as large as its box allows, that can be picked, removed or painted on.

import { el, icon, prose } from "../util/dom.js";
import { getCssScale } from "../util/geometry.js";

const GAP = 6;
const SMALLEST_TARGET = 44;
const SMALLEST = 28;

function paint(canvas, picture) {
  const [height, width, channels = 1] = picture.shape;
  Object.assign(canvas, { width, height });
  const pixels = new ImageData(width, height);
  const stride = channels === 1 ? 0 : 1;
  for (let i = 0, from = 0; i < pixels.data.length; i += 4, from += channels) {
    pixels.data[i] = picture[from];
    pixels.data[i + 1] = picture[from + stride];
    pixels.data[i + 2] = picture[from + 2 * stride];
    pixels.data[i + 3] = 255;
  }
  canvas.getContext("2d").putImageData(pixels, 0, 0);
}

export class PicturesPane {
  constructor(body, spec, host) {
    Object.assign(this, { body, spec, host, cells: [] });
    this.can = (event) => host.live && spec.events.includes(event);
    this.grid = el("div.gallery");
    body.append(this.grid);
    this.observer = new ResizeObserver(() => requestAnimationFrame(() => this.fit()));
    this.observer.observe(body);
  }

  show(tables, changed) {
    if (!changed.has(this.spec.name)) return;
    const { image = [], caption, name, selected, weight, key, armed } = tables[this.spec.name] ?? {};
    while (this.cells.length > image.length) this.cells.pop().node.remove();
    while (this.cells.length < image.length) this.cells.push(this.cell(this.cells.length));
    this.cells.forEach((cell, i) => {
      if (cell.picture !== image[i]) paint(cell.canvas, (cell.picture = image[i]));
      const label = name?.[i] ?? caption?.[i] ?? `${this.spec.title || "Picture"} ${i + 1}`;
      if (cell.label !== label) {
        cell.label = cell.face.title = cell.face.ariaLabel = label;
        if (cell.remove) cell.remove.ariaLabel = `Remove ${label}`;
      }
      if (cell.text !== caption?.[i]) cell.caption.replaceChildren(...prose((cell.text = caption?.[i]) ?? ""));
      this.dress(cell, Boolean(selected?.[i]), weight?.[i].toFixed(2), Boolean(key?.[i]), Boolean(armed?.[i]));
      cell.key = key?.[i];
    });
    const shape = [image.length, Boolean(caption), Boolean(weight), image[0]?.shape].join();
    if (shape !== this.shape) this.fit();
    this.shape = shape;
    this.reveal(this.cells[selected?.findIndex(Boolean)]);
  }

  // Scrolls the gallery, but never the page, to a newly chosen picture.
  reveal(cell) {
    if (cell === this.chosen || !(this.chosen = cell)) return;
    const [own, box] = [cell.node, this.grid].map((node) => node.getBoundingClientRect());
    if (own.bottom < box.top || own.top > box.bottom) this.grid.scrollTop += (own.top - box.top) / getCssScale(this.grid) - GAP;
  }

  // Of a thousand cells only a few change, and each that is touched has to be styled again.
  dress(cell, ...looks) {
    if (String(looks) === cell.looks) return;
    cell.looks = String(looks);
    const [selected, share, removable, armed] = looks;
    cell.canvas.classList.toggle("armed", armed);
    cell.node.classList.toggle("selected", selected);
    if (this.can("pick")) cell.face.ariaPressed = selected;
    cell.bar.hidden = !share;
    cell.bar.style.setProperty("--share", share ?? 0);
    if (cell.remove) cell.remove.hidden = !removable;
  }

  cell(index) {
    const canvas = el("canvas");
    const face = this.can("pick")
      ? el("button.face", { type: "button", onclick: () => this.host.send("pick", { index }) }, canvas)
      : el("div.face", { role: "img" }, canvas);
    if (this.can("paint")) this.brush(canvas, index);
    // The button comes into sight under a finger, and the next one slides under a double click. So a
    // click counts only if it is the keyboard's, or a first one that began on the button.
    let pressed = null;
    const remove = this.can("remove") && el("button.remove", {
      type: "button",
      onpointerdown: () => (pressed = cell.key),
      onclick: ({ detail }) => {
        const key = detail ? detail === 1 && pressed : cell.key;
        pressed = null;
        if (key) this.host.send("remove", { key });
      },
    }, icon("close"));
    const cell = { canvas, face, remove, bar: el("div.bar"), caption: el("div.caption") };
    cell.node = el("div.cell", {}, face, remove, cell.bar, cell.caption);
    this.grid.append(cell.node);
    return cell;
  }

  brush(canvas, index) {
    let last = null;
    const stroke = (event) => {
      const box = canvas.getBoundingClientRect();
      const point = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
      this.host.send("paint", { index, path: [last ?? point, point] });
      last = point;
    };
    canvas.classList.add("paintable");
    canvas.onpointerdown = (event) => {
      if (event.button || (event.pointerType === "touch" && !canvas.matches(".armed"))) return; // it may be scrolling
      canvas.setPointerCapture(event.pointerId);
      stroke(event);
    };
    canvas.onpointermove = (event) => last && stroke(event);
    canvas.onlostpointercapture = () => (last = null);
  }

  // The widest cell at which all fit the box. A box with no height of its own goes by width alone.
  fit() {
    const count = this.cells.length;
    const width = this.body.clientWidth - 2 * GAP;
    if (!count || width <= 0) return;
    const [first] = this.cells;
    const ratio = first.picture.shape[0] / first.picture.shape[1];
    const below = first.node.offsetHeight - first.face.offsetHeight;
    const flows = getComputedStyle(this.grid).position === "static";
    const height = flows ? (this.spec.fit ? 0 : Math.min(width, 300)) : this.body.clientHeight - 2 * GAP;
    let best = this.can("pick") ? SMALLEST_TARGET : SMALLEST;
    for (let columns = 1; columns <= count; columns++) {
      const rows = Math.ceil(count / columns);
      const across = (width + GAP) / columns - GAP;
      const down = ((height + GAP) / rows - GAP - below) / ratio;
      best = Math.max(best, Math.min(across, height ? down : 64));
    }
    // Where the page scrolls, a little more height lets the rows fill the width.
    if (flows && height) best = (width + GAP) / Math.floor((width + GAP) / (best + GAP) + 0.3) - GAP;
    this.grid.style.setProperty("--cell", `${Math.floor(best)}px`);
    this.grid.tabIndex = !this.can("pick") && this.grid.scrollHeight > this.grid.clientHeight + 2 ? 0 : -1;
  }

  destroy() {
    this.observer.disconnect();
  }
}
