// Paints frames on a canvas, wherever they come from.
import { CustomPainter } from "./custom_painter.js";
import { siteIsOccupied } from "./frame.js";

const TRIANGULAR_ROW_HEIGHT = Math.sqrt(3) / 2;
const LARGEST_SIDE_IN_DISCS = 64;
const DISC_CANVAS_WIDTH = 1024;

export class LatticePainter {
  #context;
  #image = null;
  #colours = null;
  #painted = 0;
  frame = null;

  constructor(canvas) {
    this.canvas = canvas;
    this.#context = canvas.getContext("2d", { alpha: false });
    this.custom = new CustomPainter(canvas);
    canvas.dataset.frame = "0";
  }

  paint(frame) {
    this.frame = frame;
    this.#draw();
    this.canvas.dataset.frame = String(++this.#painted);
  }

  /** Call when the theme changes. */
  restyle() {
    this.#colours = null;
    if (this.frame) this.#draw();
  }

  /** A site's centre, in fractions of the canvas. Odd triangular rows sit half a site right. */
  centreOf(row, column, side = this.frame.size) {
    const shift = this.frame.geometry === "triangular" ? (row % 2) / 2 : 0;
    return [((column + shift + 0.5) % side) / side, (row + 0.5) / side];
  }

  #draw() {
    const { canvas, frame } = this;
    if (!canvas.isConnected) return;
    if (frame.view) return this.custom.paintFrame(frame);
    if (canvas.style.aspectRatio) { // a room has returned from a user's simulation
      canvas.style.aspectRatio = canvas.parentElement.style.width = "";
      canvas.width = 0;
      this.custom = new CustomPainter(canvas);
    }
    this.#colours ??= readLatticeColours(canvas);
    if (canvas.dataset.geometry !== frame.geometry) canvas.dataset.geometry = frame.geometry;
    if (frame.side <= LARGEST_SIDE_IN_DISCS) this.#drawDiscs();
    else if (frame.geometry === "triangular") this.#drawBricks();
    else this.#drawPixels();
  }

  #resize(width, height, crisp) {
    const { canvas } = this;
    if (canvas.width === width && canvas.height === height && crisp === !!this.#image) return;
    Object.assign(canvas, { width, height });
    this.#image = crisp ? this.#context.createImageData(width, height) : null;
    // Sharp edges suit a lattice that is magnified; one that is shrunk needs averaging.
    canvas.style.imageRendering = crisp && height <= 256 ? "pixelated" : "auto";
  }

  #drawPixels() {
    const { side, bits } = this.frame;
    this.#resize(side, side, true);
    const pixels = new Uint32Array(this.#image.data.buffer);
    const { words } = this.#colours;
    const whole = pixels.length >> 3;
    for (let index = 0, at = 0; index < whole; index++) {
      const byte = bits[index];
      for (let bit = 7; bit >= 0; bit--) pixels[at++] = words[(byte >> bit) & 1];
    }
    for (let site = whole << 3; site < pixels.length; site++) {
      pixels[site] = words[siteIsOccupied(this.frame, site)];
    }
    this.#context.putImageData(this.#image, 0, 0);
  }

  /** Each site is two pixels wide and odd rows start one pixel later: six neighbours touch. */
  #drawBricks() {
    const { frame } = this;
    const width = 2 * frame.side;
    this.#resize(width, frame.side, true);
    const pixels = new Uint32Array(this.#image.data.buffer);
    const { words } = this.#colours;
    for (let row = 0, site = 0; row < frame.side; row++) {
      for (let x = row % 2; x < width; x += 2) {
        const word = words[siteIsOccupied(frame, site++)];
        pixels[row * width + x] = word;
        pixels[row * width + ((x + 1) % width)] = word;
      }
    }
    this.#context.putImageData(this.#image, 0, 0);
  }

  #drawDiscs() {
    const { frame } = this;
    const width = DISC_CANVAS_WIDTH;
    const height = Math.round(width * (frame.geometry === "triangular" ? TRIANGULAR_ROW_HEIGHT : 1));
    this.#resize(width, height, false);
    const context = this.#context;
    const { ground, vacancy, particle } = this.#colours;
    context.fillStyle = ground;
    context.fillRect(0, 0, width, height);
    for (let site = 0; site < frame.side ** 2; site++) {
      const occupied = siteIsOccupied(frame, site);
      const radius = ((occupied ? 0.46 : 0.08) * width) / frame.side;
      const [x, y] = this.centreOf(Math.floor(site / frame.side), site % frame.side, frame.side);
      context.fillStyle = occupied ? particle : vacancy;
      context.beginPath();
      context.arc(x * width, y * height, radius, 0, 2 * Math.PI);
      if (x * width < radius) context.arc(width, y * height, radius, 0, 2 * Math.PI);
      context.fill();
    }
  }
}

function readLatticeColours(canvas) {
  const probe = document.createElement("canvas").getContext("2d");
  const style = getComputedStyle(canvas);
  const [ground, particle, vacancy] = [style.backgroundColor, style.color, style.outlineColor];
  [ground, particle].forEach((colour, x) => {
    probe.fillStyle = colour;
    probe.fillRect(x, 0, 1, 1);
  });
  const words = new Uint32Array(probe.getImageData(0, 0, 2, 1).data.buffer);
  return { ground, particle, vacancy, words };
}
