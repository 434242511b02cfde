// The lattice pane and its slow-motion companion, fed by the server or by a recording.
import { icon, iconButton } from "../util/dom.js";
import { hostedRoom, latticesOfTab, paintedLattices } from "../storage/slots.js";
import { base64Of } from "../transport/serialization.js";
import { showAttempt } from "./attempt.js";
import { Brush } from "./brush.js";
import { toObservableColumns } from "./custom_marks.js";
import { Marks } from "./marks.js";
import { RecordingPlayer } from "./player.js";
import { LatticeScreen } from "./screen.js";
import { LiveLattice } from "./steering.js";

const hasSpaceForRate = ({ context }) => !context.root.classList.contains("presenting");

/** A room stays open through a reload, also on a view that shows no lattice. */
export function resumeRoom(host) {
  const { lattices } = host.context;
  if (!host.hasRooms || lattices.false || window !== top || !hostedRoom.get()) return;
  const lattice = (lattices.false = new LiveLattice(host, false));
  if (lattice.memory.lastSettings) lattice.configure(lattice.memory.lastSettings);
}

export const hasPainting = () => Boolean(paintedLattices.get());

export function forgetPainting({ lattices }) {
  for (const lattice of Object.values(lattices)) lattice.memory.clearSnapshots();
  paintedLattices.set(null);
  latticesOfTab("main").set(null);
}

export class LatticePane {
  #attempt = null;
  #restarting = false;
  #visible = false;

  constructor(body, spec, host) {
    Object.assign(this, { spec, host });
    this.live = host.live ? (host.context.lattices[spec.bare] ??= new LiveLattice(host, spec.bare)) : null;
    this.source = this.live && !host.isRecorded() ? this.live : new RecordingPlayer(!host.paused);
    this.screen = new LatticeScreen({ showsRate: this.source === this.live && hasSpaceForRate(host), onread: () => (this.#caption(), this.marks.redraw()) });
    this.marks = new Marks(this.source.history ?? this.#liveHistory, this.screen.painter, host.setTable, spec.observables);
    if (spec.observables) {
      this.screen.canvas.ariaLabel = "The state of the simulation";
      body.previousElementSibling.append(this.screen.painter.custom.legend);
    }
    body.append(this.screen.node);
    this.playButton = iconButton("play", "Play", () => this.toggle());
    this.playButton.classList.add("primary");
    host.toolbar.append(this.playButton);
    if (!spec.bare) this.#addTools(body.previousElementSibling, host.toolbar);
    this.source.attach(this);
    this.#showPlaying();
  }

  get #customView() {
    return this.spec.observables && this.spec.fixed.view;
  }

  get #liveHistory() {
    return this.live.getHistory(this.#customView);
  }

  #addTools(caption, toolbar) {
    caption.append(this.screen.readings);
    const step = iconButton("step", "Step", () => (this.#play(false), this.source.step()));
    toolbar.append(step, iconButton("reset", "Reset", () => this.source.reset()));
    if (!this.host.live) return;
    if (this.spec.hasBrush !== false) this.brush = new Brush(this.screen, (fields) => this.source.stroke?.(fields));
    toolbar.append(...(this.brush?.buttons ?? []));
    this.live.room?.mountButton(toolbar);
  }

  // What the page tells.

  /** Only `instant` keys are taken as asked. The others arrive together, once the session has settled them. */
  settings(settled, asked) {
    if (!this.live || this.host.isRecorded()) return;
    if (this.source !== this.live) this.#turnLive();
    const own = this.spec.settings.map((key) => [key, (this.spec.instant.includes(key) ? asked : settled)[key]]);
    this.source.configure({ ...Object.fromEntries(own), ...this.spec.fixed }, this.#restarting);
    this.brush?.resize(...(this.#customView ? [asked.brush_radius, 100] : [asked.brush, settled.size]));
    this.#restarting = false;
    this.#showPlaying();
  }

  show(tables, changed, result) {
    this.host.toolbar.hidden = result.hidden.includes(this.spec.name);
    this.marks.show(tables);
    this.captions = tables.captions;
    this.#caption();
    if (changed.has("recording") && tables.recording) this.source.load?.(tables.recording);
  }

  /** A lesson's scene begins at sweep 0, with the settings that come next. */
  restart() {
    this.#restarting = true;
    if (!this.host.paused) this.#play(true);
  }

  visible(visible) {
    this.source.setVisible((this.#visible = visible));
    this.screen.forgetRate();
  }

  toggle() {
    this.#play(!this.source.playing);
  }

  snapshot() {
    return this.screen.canvas;
  }

  /** For an export: the frame on the canvas, and the readings that led to it. */
  onScreen() {
    const { frame } = this.screen.painter;
    if (!frame) return null;
    const points = [...this.marks.history.points.filter(({ sweep }) => sweep < frame.sweep), frame];
    if (frame.view) return { observables: toObservableColumns(points) };
    return { frame: base64Of(frame.bytes), readings: points.map(({ sweep, mu, density, energy }) => [sweep, mu, density, energy]) };
  }

  destroy() {
    this.screen.stop();
    this.source.detach();
    this.marks.stop();
  }

  // What the source tells.

  paint(frame) {
    if (frame.view !== this.#customView) return; // the previous view's
    this.screen.paint(frame);
    this.marks.redraw();
  }

  attempt(attempt) {
    if (attempt === this.#attempt) return;
    this.#attempt = attempt;
    this.screen.mark(attempt);
    const { attemptElement } = this.host.context;
    if (attempt && attemptElement) showAttempt(attemptElement, attempt);
  }

  trouble(text) {
    this.screen.trouble(text);
  }

  /** The recording's last frame stays until the first live one comes. */
  #turnLive() {
    if (this.source.playing === this.host.paused) this.live.playing = this.source.playing;
    this.source.detach();
    this.source = this.live;
    this.marks.history = this.#liveHistory;
    this.screen.showsRate = hasSpaceForRate(this.host);
    this.live.attach(this);
    this.visible(this.#visible);
  }

  #caption() {
    const band = this.captions?.up_to.findIndex((top) => this.screen.painter.frame?.density <= top) ?? -1;
    this.host.caption(band < 0 ? "" : `${this.captions.text[band]} `);
  }

  #play(playing) {
    this.source.play(playing);
    this.screen.forgetRate();
    this.#showPlaying();
  }

  #showPlaying() {
    const { playing } = this.source;
    if (playing === this.shownPlaying) return;
    this.shownPlaying = playing;
    this.playButton.replaceChildren(icon(playing ? "pause" : "play"));
    this.playButton.title = this.playButton.ariaLabel = playing ? "Pause" : "Play";
  }
}

export class AttemptPane {
  constructor(body, spec, { context }) {
    this.context = context;
    context.attemptElement = body;
  }

  destroy() {
    this.context.attemptElement = null;
  }
}
