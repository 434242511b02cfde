// @ts-check
// Presents a lesson as slides. One forward key advances the page, shows the tally, runs the experiment,
// reveals the answer and opens the next scene.

import { counted, el, icon, iconButton } from "../util/dom.js";
import { findNextChapter } from "../lessons/library.js";
import { pageContext } from "../page/context.js";
import { showTally } from "../room/tally.js";
import { countVotesByChoice, countVotes } from "../room/votes.js";
import { slideStep } from "../storage/slots.js";
import { markUnusedControls, findScrollableList } from "./figure.js";
import { Paginator } from "./paginator.js";

export class Deck {
  isPresenting = false;
  #paginator = /** @type {Paginator | null} */ (null);
  /** The position within a step of the lesson. Its field names are stored, and a reload restores it. */
  #position = { scene: "", revealed: false, page: 0, tallied: false, moves: 0 };
  /** The lesson that Finish closed. Back reopens it, and an extra forward press does not restart it. */
  #finishedLesson = /** @type {any} */ (null);
  #voteStatus = el("p.turnout", { role: "status" });
  #qrCode = el("img.join", { alt: "QR code of the room" });
  #forwardButton = el("button.action", { type: "button", id: "forward" });

  /**
   * @param {import("../lessons/lesson_panel.js").LessonPanel} panel
   * @param {import("../room/room_host.js").RoomHost | null} host
   */
  constructor(panel, host) {
    this.panel = panel;
    this.lessons = panel.lessons;
    this.host = host;
    Object.assign(this.#position, JSON.parse(slideStep.get() ?? "{}"));
    this.#forwardButton.onclick = (/** @type {MouseEvent} */ event) => event.detail > 1 || this.goForward();
    this.#qrCode.onclick = () => host?.showDialog();
    this.lessons.addEventListener("change", () => this.#renderSlide());
    host?.addEventListener("change", () => this.#showVotes());
    document.fonts.addEventListener("loadingdone", () => this.updateLayout());
    new MutationObserver(() => this.#updateFigure()).observe(pageContext.getElement("view"), {
      attributeFilter: ["data-results"],
    });
  }

  /** @param {boolean} isPresenting */
  setPresenting(isPresenting) {
    this.isPresenting = isPresenting;
    if (this.lessons.lesson) this.lessons.notifyChange();
  }

  /** The label and the action of the forward key. @returns {[string, () => unknown]} */
  get #nextStep() {
    const { lessons } = this;
    const [paginator, position] = [this.#paginator, this.#position];
    const advanceLesson = () => {
      this.#finishedLesson = lessons.nextAction === "Finish" ? lessons.lesson : null;
      lessons.advanceLesson();
    };
    if (!paginator) return [lessons.nextAction, advanceLesson];
    const lastChoicePage = paginator.getPageRange(paginator.story.querySelector(".answers"))[1];
    if (this.#poll && !lessons.hasRun && !position.tallied && position.page >= lastChoicePage) {
      return ["Show the votes", () => this.#updatePosition({ tallied: true, page: lastChoicePage })];
    }
    // Before the reveal, a scene's experiment replaces the moves in its text.
    const moveButtons = lessons.scene.run && !lessons.isRevealed ? [] : paginator.story.querySelectorAll("button.move");
    const moveButton = /** @type {HTMLElement | undefined} */ (moveButtons[position.moves]);
    if (moveButton && paginator.getPageRange(moveButton)[0] <= position.page) {
      return ["Try it", () => this.#updatePosition({ moves: position.moves + 1 }, moveButton)];
    }
    if (position.page < paginator.lastPageIndex) {
      const isDerivationNext =
        paginator.getPageRange(paginator.story.querySelector(".derivation"))[0] === position.page + 1;
      return [isDerivationNext ? "Derivation" : "More", () => this.#updatePosition({ page: position.page + 1 })];
    }
    const list =
      lessons.nextAction === "Next" || lessons.nextAction === "Finish"
        ? findScrollableList(pageContext.getElement("view"))
        : null;
    if (!list) return [lessons.nextAction, advanceLesson];
    const scrollList = () => {
      list.scrollTop += 0.85 * list.clientHeight;
      this.#updatePosition({});
    };
    return ["More", scrollList];
  }

  /** The open or closed poll on this scene, or null if there is none or no room is open. */
  get #poll() {
    const poll = this.host?.poll;
    return poll && this.host?.room ? poll : null;
  }

  async goForward() {
    if (this.lessons.lesson) return this.#nextStep[1]();
    if (!this.#finishedLesson) return this.panel.startLesson();
    const chapter = await findNextChapter(this.#finishedLesson.id);
    if (chapter) this.panel.startLesson(chapter.id);
  }

  goBack() {
    const { lessons } = this;
    if (!lessons.lesson)
      return (
        this.#finishedLesson &&
        lessons.openScene(this.#finishedLesson, this.#finishedLesson.scenes.length - 1, "answer")
      );
    if (this.#position.page > 0) return this.#updatePosition({ page: this.#position.page - 1 });
    if (this.#poll && this.#position.tallied && !lessons.hasRun) return this.#updatePosition({ tallied: false });
    Object.assign(this.#position, { tallied: false, moves: 0 });
    lessons.goBack();
  }

  /**
   * @param {object} changes
   * @param {HTMLElement} [moveButton]  A move's button to click after the position is stored.
   */
  #updatePosition(changes, moveButton) {
    Object.assign(this.#position, changes);
    slideStep.set(this.lessons.lesson ? JSON.stringify(this.#position) : null);
    moveButton?.click();
    this.#paginator?.showPage(this.#position.page);
    this.#showVotes();
  }

  #renderSlide() {
    const { lessons } = this;
    const [panel, { scene, isRevealed }] = [this.panel.node, lessons];
    const story = /** @type {HTMLElement} */ (panel.querySelector(".story"));
    pageContext.root.classList.toggle("slides", Boolean(this.isPresenting && scene));
    this.#paginator = null;
    if (scene?.id !== this.#position.scene || isRevealed !== this.#position.revealed) {
      const moveCount = isRevealed ? story.querySelectorAll(".question button.move").length : 0;
      this.#position = { scene: scene?.id ?? "", revealed: isRevealed, page: 0, tallied: false, moves: moveCount };
    }
    this.#updateFigure();
    if (!scene) return this.#updatePosition({});
    if (this.isPresenting) {
      const [hadFocus, header] = [panel.contains(document.activeElement), panel.querySelector(".sheet-head")];
      const leaveButton = /** @type {Element} */ (header?.lastElementChild);
      const backButton = iconButton("left", "Back", () => this.goBack());
      const skipButton = panel.querySelector(".buttons > #forward + *");
      header?.prepend(this.#voteStatus, el("div.buttons", {}, leaveButton, backButton, skipButton));
      header?.append(this.#forwardButton);
      panel.replaceChildren(story.querySelector("h2") ?? "", this.#qrCode, story, header ?? "");
      if (hadFocus) this.#forwardButton.focus({ preventScroll: true });
      this.#paginator = new Paginator(story);
    } else {
      panel.querySelector(".buttons")?.before(this.#voteStatus);
    }
    this.updateLayout();
  }

  /** Paginates the text for the current viewport and fonts. */
  updateLayout() {
    if (!this.lessons.lesson) return;
    this.#showVotes();
    this.#paginator?.paginateText();
    this.#updatePosition({ page: Math.min(this.#position.page, this.#paginator?.lastPageIndex ?? 0) });
  }

  #updateFigure() {
    markUnusedControls(pageContext.getElement("view"), this.isPresenting ? this.lessons.scene : null);
    if (this.#paginator) this.#updateForwardLabel();
  }

  #updateForwardLabel() {
    const [label] = this.#nextStep;
    if (this.#forwardButton.textContent !== label) this.#forwardButton.replaceChildren(label, icon("right"));
  }

  #showVotes() {
    const { lessons, host } = this;
    if (!lessons.lesson) return;
    const poll = this.#poll;
    const isTallyVisible = poll && (lessons.hasRun || (this.isPresenting && this.#position.tallied));
    showTally(this.panel.node, isTallyVisible ? countVotesByChoice(poll) : null);
    const hadPoll = this.panel.node.classList.contains("polled");
    this.panel.node.classList.toggle("polled", Boolean(poll));
    this.#qrCode.hidden = !host?.room;
    if (host?.room && this.#qrCode.getAttribute("src") !== host.room.image) this.#qrCode.src = host.room.image;
    let statusText = "";
    if (poll && host) {
      const voteCount = countVotes(poll);
      statusText = `${voteCount} of ${Math.max(voteCount, host.viewerCount)} ${voteCount === 1 ? "has" : "have"} voted`;
      if (poll.closedAt || lessons.isOutcomeVisible)
        statusText = `Voting has closed, with ${counted(voteCount, "vote")}`;
    }
    if (host?.room && host.connectionError) statusText = "Reconnecting to the room…";
    if (this.#voteStatus.textContent !== statusText) this.#voteStatus.textContent = statusText;
    if (hadPoll !== Boolean(poll)) this.updateLayout(); // the choices reserve space for their counts
    if (this.#paginator) this.#updateForwardLabel();
  }
}
