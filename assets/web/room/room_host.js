// @ts-check
// The lecturer's side of a room. It has its own socket, so it needs no lattice and persists across views.

import { pageKeys } from "../page/address.js";
import { openDialog } from "../util/dialog.js";
import { el } from "../util/dom.js";
import { pageContext } from "../page/context.js";
import { renderRoomDialog, renderVotesSection } from "./room_dialog.js";
import { buildSlide } from "./slide.js";
import { countVotes, VoteStore } from "./votes.js";
import { hostedRoom, roomKey } from "../storage/slots.js";
import { partsOf } from "../transport/serialization.js";
import { FrameSocket, randomSecret } from "../simulation/socket.js";

/** Dispatches a "change" event when the room, its audience or its votes have changed. */
export class RoomHost extends EventTarget {
  room = /** @type {{url: string, image: string} | null} */ (null);
  /** Whether another tab of this browser hosts the room. */
  isOccupied = false;
  viewerCount = 0;
  /** Why the room's socket is disconnected. Empty if it is not. */
  connectionError = "";
  votes = new VoteStore(() => this.syncRoom());
  #socket = /** @type {FrameSocket | null} */ (null);
  #token = randomSecret();
  /** Determines the room's link. It persists after the room closes, so that students can wait on that link. */
  #roomKey = (window === top && hostedRoom.get()) || null;
  /** The message type to send whenever the socket connects. */
  #requestType = this.#roomKey ? "claim" : null;
  #lattices = /** @type {Set<any>} */ (new Set());
  #lastSent = /** @type {{slide?: string, token?: string | null}} */ ({});
  #toolbar = /** @type {HTMLElement | null} */ (null);
  #content = el("div.room-content");
  #liveNodes = {
    viewerCountLabel: el("b"),
    publishedSettings: el("p.room-published"),
    votesSection: el("div.room-votes"),
  };
  #warning = el("p.room-warning", { role: "status" });
  #votesStateKey = "";
  #button = el("button.room-button", { type: "button", "aria-haspopup": "dialog", onclick: () => this.showDialog() });

  /**
   * @param {{connectFrames: () => unknown, publicUrl: string, showNotice: (text: string) => void}} page
   * @param {import("../lessons/lesson_controller.js").LessonController} lessons
   */
  constructor(page, lessons) {
    super();
    this.page = page;
    this.lessons = lessons;
    lessons.addEventListener("change", () => this.syncRoom());
    lessons.addEventListener("experiment", () => this.syncRoom());
    lessons.addEventListener("restart", () => {
      const isRepeated = this.votes.answeredPolls.some(({ lessonId }) => lessonId === lessons.lesson.id);
      // A second tab that only views the lesson must not end the sitting of the presenting tab.
      if (isRepeated && (this.#requestType || pageKeys.present === "1")) this.startNewSitting();
    });
    if (this.#requestType) this.#connectSocket();
  }

  /** The poll on the current scene. */
  get poll() {
    const { lesson, scene } = this.lessons;
    return scene ? this.votes.findLatestPoll(lesson, scene) : undefined;
  }

  get hasPreviousLink() {
    return Boolean(this.#roomKey ?? roomKey.get());
  }

  showDialog() {
    this.#renderDialog();
    openDialog(this.room ? "Scan to join" : "Show this to a room", this.#content);
  }

  /**
   * While the room is open, the button is in the header, so that it is visible in every view.
   * @param {HTMLElement | null} toolbar  A lattice's toolbar, which holds the button if there is no room or lecture.
   */
  mountButton(toolbar = this.#toolbar) {
    this.#toolbar = toolbar;
    this.#button.classList.toggle("open", Boolean(this.room));
    this.#button.textContent = this.room ? `Room · ${this.viewerCount}` : "Room";
    if (this.room || this.isOccupied || pageKeys.present === "1") pageContext.getElement("tools").prepend(this.#button);
    else if (toolbar) toolbar.append(this.#button);
    else this.#button.remove();
  }

  /**
   * Called by `lattice` whenever the server has opened or reopened it.
   * @param {any} lattice
   */
  registerLattice(lattice) {
    this.#lattices.add(lattice);
    this.#lastSent.token = undefined;
    this.syncRoom();
  }

  /** @param {"claim" | "host"} requestType  If another tab hosts the room, "claim" fails and "host" takes it over. */
  requestRoom(requestType, isNewLink = false) {
    if (isNewLink) this.votes.endSitting();
    this.#roomKey = (!isNewLink && (this.#roomKey ?? roomKey.get())) || randomSecret();
    roomKey.set(this.#roomKey);
    this.#requestType = requestType;
    if (this.#socket?.connected) this.#socket.send(requestType, { key: this.#roomKey, base: this.page.publicUrl });
    else this.#connectSocket();
  }

  closeRoom() {
    this.#socket?.send("dismiss");
    this.votes.endSitting();
    this.#setRoom(null);
  }

  reopenVote() {
    this.votes.openPoll(this.lessons.lesson, this.lessons.scene);
    this.lessons.hasTriedExperiment = false;
    this.syncRoom();
  }

  startNewSitting() {
    this.#offerUndo("A new sitting has begun. The earlier votes are under Room.", this.votes.endSitting());
  }

  /** @param {import("./votes.js").Sitting} sitting */
  deleteSitting(sitting) {
    this.#offerUndo("The votes of that sitting are deleted.", this.votes.deleteSitting(sitting));
  }

  /** @type {(text: string, undo: () => void) => void} */
  #offerUndo(text, undo) {
    this.#content.closest("dialog")?.close(); // the modal dialog would block Undo
    this.syncRoom();
    pageContext.undoStack.offerUndo(text, () => {
      undo();
      this.syncRoom();
    });
  }

  /** Synchronizes the room with the page, sending only what has changed. */
  syncRoom() {
    const { lesson, scene, isOutcomeVisible } = this.lessons;
    this.votes.endExpiredSitting();
    const isLessonLoading = pageKeys.lesson && !lesson; // after a reload, phones keep the question until it loads
    if (this.room && !isLessonLoading) {
      const poll = scene?.choices.length ? (this.poll ?? this.votes.openPoll(lesson, scene)) : undefined;
      if (poll && isOutcomeVisible && countVotes(poll)) this.votes.closePoll(poll);
      const slideJson = JSON.stringify(buildSlide(this.lessons, poll));
      const parts = slideJson === this.#lastSent.slide ? [] : partsOf(new TextEncoder().encode(slideJson));
      for (const [index, part] of parts.entries())
        this.#socket?.send("slide", { part, last: index + 1 === parts.length });
      this.#lastSent.slide = slideJson;
      queueMicrotask(() => this.#updateRelay()); // by then a new view's lattice has replaced the previous one
    }
    const { answeredPolls, archive } = this.votes;
    const votesStateKey = String([
      answeredPolls.length,
      archive.length,
      this.poll?.closedAt,
      this.lessons.hasRun,
      Boolean(this.room),
    ]);
    if (votesStateKey !== this.#votesStateKey)
      this.#liveNodes.votesSection.replaceChildren(...renderVotesSection(this));
    this.#votesStateKey = votesStateKey;
    if (this.#warning.textContent !== this.connectionError) this.#warning.textContent = this.connectionError;
    this.dispatchEvent(new Event("change"));
  }

  /** Relays the scene's lattice during a lesson. Otherwise the Lattice tab's, which keeps running in any view. */
  #updateRelay() {
    const visibleLattice = [...this.#lattices].find((lattice) => (this.lessons.lesson ? lattice.pane : !lattice.bare));
    const token = visibleLattice?.token ?? null;
    if (token !== this.#lastSent.token) this.#socket?.send("relay", { token });
    this.#lastSent.token = token;
  }

  #connectSocket() {
    this.#socket ??= new FrameSocket(this.page.connectFrames, {
      greeting: () => ({ type: "lead", token: this.#token }),
      hear: (/** @type {any} */ message) => this.#handleMessage(message),
      trouble: (/** @type {string} */ text) => {
        this.connectionError = text;
        this.syncRoom();
      },
    });
  }

  /** @param {any} message */
  #handleMessage(message) {
    if (message.type === "leading") {
      this.connectionError = "";
      if (this.#requestType) this.#socket?.send(this.#requestType, { key: this.#roomKey, base: this.page.publicUrl });
    } else if (message.type === "hosting") {
      this.#setRoom(message);
    } else if (message.type === "occupied") {
      if (!this.#content.isConnected)
        this.page.showNotice("Another tab has your room. To use this one instead, press Room.");
      this.#setRoom(null, true);
    } else if (message.type === "audience") {
      this.viewerCount = message.watching;
      if (this.room) this.#button.textContent = `Room · ${this.viewerCount}`;
      this.#liveNodes.viewerCountLabel.textContent = `${this.viewerCount} watching`;
      const settings = el("code", {}, decodeURIComponent(message.query).replaceAll("&", " "));
      this.#liveNodes.publishedSettings.replaceChildren(
        ...(message.query ? ["The lattice that they see: ", settings] : []),
      );
    } else if (message.type === "votes") {
      this.votes.addBallots(message.votes);
    } else if (message.type === "error") {
      this.page.showNotice(message.text);
    }
    this.syncRoom();
  }

  /** @param {RoomHost["room"]} room */
  #setRoom(room, isOccupied = false) {
    Object.assign(this, { room, isOccupied });
    this.#requestType = room && "claim";
    this.#lastSent = {};
    hostedRoom.set(room && this.#roomKey);
    for (const lattice of this.#lattices) lattice.memory.scheduleSave();
    this.mountButton();
    this.#renderDialog();
    this.syncRoom();
    const dialog = this.#content.closest("dialog[open]");
    if (!dialog) return;
    dialog.ariaLabel = room ? "Scan to join" : "Show this to a room";
    dialog.querySelector("h2")?.replaceChildren(dialog.ariaLabel);
    /** @type {HTMLElement | null} */ (this.#content.querySelector("a, button"))?.focus();
  }

  #renderDialog() {
    this.#liveNodes.votesSection.replaceChildren(...renderVotesSection(this));
    this.#content.replaceChildren(...renderRoomDialog(this, this.#liveNodes));
    this.#content.lastElementChild?.append(this.#warning);
  }
}
