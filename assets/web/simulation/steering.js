// A live lattice. Panes come and go with the view; this and its socket stay.
import { History } from "./marks.js";
import { matchesSettings, LatticeStore } from "./lattice_store.js";
import { FrameSocket, randomSecret } from "./socket.js";
import { roomToCopy } from "../storage/slots.js";
import { partsOf } from "../transport/serialization.js";

const SETTINGS_MS = 30; // one message a frame is all that the server can use

export class LiveLattice {
  #histories = new Map();
  pane = null;
  token = randomSecret();
  #socket = null;
  #settings = null;
  #sent = "";
  #timer = 0;
  #frame = null;
  #attempt = null;
  #trouble = "";
  #visible = false;
  #identity = null; // of the frames that now arrive
  #resuming = null; // the kept lattice that goes with the next settings
  #undone = null; // one that Undo brings back once its settings have returned

  /** `page` has setSimulation, showNotice, reopenView, connectFrames, paused and maybe a room. A `bare` lattice has no studies. */
  constructor(page, bare) {
    Object.assign(this, { page, bare, memory: new LatticeStore(bare, page.context.usesStorage) });
    this.playing = !page.paused;
    this.room = page.room;
  }

  /** `view` is that of a user's simulation, and undefined for the lattice. */
  getHistory(view) {
    if (!this.#histories.has(view)) this.#histories.set(view, new History());
    return this.#histories.get(view);
  }

  attach(pane) {
    this.pane = pane;
    if (this.#frame) pane.paint(this.#frame);
    pane.trouble(this.#trouble);
    this.room?.syncRoom();
  }

  detach() {
    this.pane = null;
    this.setVisible(false);
    this.room?.syncRoom();
  }

  /** Each view's lattice goes on from where it was, unless these settings or `afresh` end it. */
  configure(settings, afresh = false) {
    const before = this.#settings;
    this.#settings = settings;
    const arriving = settings.view !== before?.view;
    const kept = settings.simulation ? null : arriving && !afresh ? this.memory.takeInitialSnapshot(settings) : this.memory.getSnapshot(settings.view);
    if (this.#undone && matchesSettings(this.#undone, settings)) {
      this.#resume(this.#undone);
    } else if (kept && (afresh || !matchesSettings(kept, settings))) {
      this.#replace(kept, afresh ? "This scene has replaced" : "The new settings have replaced");
    } else if (kept && arriving) {
      this.playing = kept.playing && (Boolean(before) || this.playing);
      if (!this.playing) this.#socket?.send("play", { playing: false }); // before the server has the kept lattice
      this.#resume(kept);
    }
    this.pane?.attempt((this.#attempt = settings.slow ? this.#attempt : null));
    this.#socket ??= new FrameSocket(this.page.connectFrames, this);
    this.#socket.setVisible(this.#visible);
    if (afresh) this.send("reset");
    else if (before && arriving) this.send("play", { playing: this.playing });
    else if (!this.#timer) this.#sendSettings();
  }

  setVisible(visible) {
    this.#visible = visible;
    this.#socket?.setVisible(visible);
  }

  play(playing) {
    this.playing = playing;
    this.send("play", { playing });
    this.#remember({});
    this.memory.scheduleSave();
  }

  step() {
    this.send("step");
  }

  reset() {
    const kept = this.memory.getSnapshot(this.#settings?.view);
    if (kept) this.#replace(kept, "Reset has cleared");
    this.send("reset");
  }

  stroke(fields) {
    this.send("paint", fields);
    if (!this.#settings.simulation) this.#remember({ painted: true });
    this.memory.scheduleSave();
  }

  /** Settings go first, so that a reset or a stroke meets the lattice that the visitor set. */
  send(type, fields) {
    this.#sendSettings();
    this.#socket?.send(type, fields);
  }

  #sendSettings() {
    this.#timer = clearTimeout(this.#timer);
    const text = JSON.stringify(this.#settings);
    if (!this.#socket || (text === this.#sent && !this.#resuming)) return;
    this.#sent = text;
    if (this.#resuming) this.#sendKept(this.#resuming);
    this.#socket.send("settings", { settings: this.#settings });
    if (this.#socket.refused) this.#socket.reconnect(); // other settings may be welcome
    this.#timer = setTimeout(() => this.#sendSettings(), SETTINGS_MS);
  }

  #sendKept(kept) {
    this.#resuming = null;
    if (!matchesSettings(kept, this.#settings)) return;
    for (const part of partsOf(kept.frame)) this.#socket.send("kept", { part });
  }

  #resume(kept) {
    this.#undone = null;
    this.memory.putSnapshot((this.#resuming = kept));
    // Frames that are still on their way must not take its place.
    if (this.#identity?.view === kept.identity.view) this.#identity = null;
  }

  #replace(kept, cause) {
    const { view, ...settings } = kept.identity;
    this.memory.deleteSnapshot(view);
    this.#resuming = null;
    if (!kept.painted) return;
    this.memory.scheduleSave();
    this.page.context.undoStack.offerUndo(`${cause} the lattice that you painted.`, () => {
      this.#undone = kept;
      this.play(kept.playing);
      this.page.reopenView("lattice", view, settings);
    });
  }

  #remember(changes) {
    const view = this.#identity?.view;
    if (!this.#identity) return;
    const kept = this.memory.getSnapshot(view);
    if (!kept && !changes.frame) return;
    const { settings, playing } = view === this.#settings.view ? { settings: this.#settings, playing: this.playing } : (kept ?? {});
    if (settings) this.memory.putSnapshot({ painted: false, ...kept, identity: this.#identity, settings, playing, ...changes });
  }

  // What the socket asks and tells.

  /** A server that has restarted, or has waited too long, gets the lattice back from this page. */
  greeting() {
    const kept = this.memory.getSnapshot(this.#settings.view);
    if (kept) this.#sendKept(kept);
    return { type: "open", token: this.token, settings: this.#settings, playing: this.playing };
  }

  hear(message) {
    if (message.type === "opened" && !this.bare) {
      this.page.setSimulation(message.id);
      const room = this.page.hasRooms && roomToCopy.get();
      if (room) roomToCopy.set(null);
      if (room) this.send("copy", { room });
    } else if (message.type === "began") {
      this.#identity = message.settings.simulation ? null : message.settings; // a frame cannot restore a user's state
    } else if (message.type === "attempt") {
      this.#attempt = this.#settings.slow ? message : null;
    } else if (message.type === "error") {
      this.page.showNotice(message.text);
    }
    if (message.type === "opened") this.room?.registerLattice(this);
  }

  note(frame) {
    this.getHistory(frame.view).add(frame);
    if (!frame.view) this.#remember({ frame: frame.bytes });
  }

  paint(frame) {
    this.#frame = frame;
    this.pane?.paint(frame);
    this.pane?.attempt(this.#attempt);
  }

  trouble(text) {
    this.#trouble = text;
    this.pane?.trouble(text);
  }
}
