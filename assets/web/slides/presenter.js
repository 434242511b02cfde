// @ts-check
// Presentation mode: projector font sizes, full screen, clicker keys, and a QR code of the current state.

import { currentLink, pageKeys, withKeys, writeAddress } from "../page/address.js";
import { openDialog } from "../util/dialog.js";
import { el } from "../util/dom.js";
import { RoomHost } from "../room/room_host.js";
import { pageContext } from "../page/context.js";
import { isLoopbackUrl, LOOPBACK_ADVICE, publicUrl } from "../share/share.js";
import { Deck } from "./deck.js";
import { hasManyPanes, recreatePlots } from "./figure.js";

const root = document.documentElement;
const keys = /** @type {Record<string, string | null>} */ (pageKeys);
const POINTER_IDLE_MS = 2500;
const RESIZE_DEBOUNCE_MS = 150;
/** Clickers send PowerPoint's keyboard shortcuts. */
const BLANK_COLOUR_BY_KEY = /** @type {Record<string, string>} */ ({
  b: "black",
  ".": "black",
  w: "white",
  ",": "white",
});
const PAGE_KEY_DIRECTIONS = /** @type {Record<string, number>} */ ({ PageDown: 1, PageUp: -1 });
const ARROW_KEY_DIRECTIONS = /** @type {Record<string, number>} */ ({
  ArrowRight: 1,
  ArrowDown: 1,
  ArrowLeft: -1,
  ArrowUp: -1,
});

export class Presenter {
  #pointerTimer = 0;
  #resizeTimer = 0;
  #fontSize = "";

  /**
   * @param {any} page
   * @param {import("../lessons/lesson_panel.js").LessonPanel} panel
   * @param {(theme: string | undefined) => void} setTheme
   */
  constructor(page, panel, setTheme) {
    this.page = page;
    this.setTheme = setTheme;
    this.roomHost = page.host.room = page.host.hasRooms ? new RoomHost(page.host, panel.lessons) : null;
    this.deck = new Deck(panel, this.roomHost);
    pageContext.getElement("present").onclick = () => this.setPresenting(!this.isPresenting);
    pageContext.getElement("code").onclick = () => this.showQrCode();
    pageContext.getElement("screen").onclick = () => this.setFullscreen(!document.fullscreenElement);
    addEventListener("keydown", (event) => this.handleKeyDown(event));
    // Blur a control after a mouse click, so that keys control the presentation again.
    addEventListener("click", (event) => {
      const activeElement = /** @type {HTMLElement} */ (document.activeElement);
      if (this.isPresenting && event.detail && activeElement.matches("button, [type=range], [type=checkbox]"))
        activeElement.blur();
      if (event.detail) delete root.dataset.blank;
    });
    for (const type of ["pointermove", "pointerdown"]) addEventListener(type, () => this.#handlePointerActivity());
    addEventListener("resize", () => {
      clearTimeout(this.#resizeTimer);
      if (this.isPresenting) this.#resizeTimer = window.setTimeout(() => this.#updateLayout(), RESIZE_DEBOUNCE_MS);
    });
    const fitPanes = () => {
      const hasTooManyPanes = this.isPresenting && hasManyPanes(pageContext.getElement("view"));
      if (hasTooManyPanes === root.classList.contains("many-panes")) return;
      root.classList.toggle("many-panes", hasTooManyPanes);
      this.#updateLayout();
    };
    new MutationObserver(fitPanes).observe(pageContext.getElement("view"), { attributeFilter: ["data-results"] });
    this.#applyPresentationMode();
  }

  get isPresenting() {
    return keys.present === "1";
  }

  /** @param {boolean} isPresenting */
  setPresenting(isPresenting) {
    keys.present = isPresenting ? "1" : null;
    this.setTheme(isPresenting ? "projector" : root.dataset.usualTheme);
    this.setFullscreen(isPresenting);
    this.#applyPresentationMode();
    writeAddress();
  }

  #applyPresentationMode() {
    root.classList.toggle("presenting", this.isPresenting);
    delete root.dataset.blank;
    pageContext.getElement("present").textContent = this.isPresenting ? "Leave" : "Present";
    this.#fontSize = getComputedStyle(root).fontSize;
    this.roomHost?.mountButton();
    this.deck.setPresenting(this.isPresenting);
  }

  /** Shows the header and the slide's buttons until the pointer has been idle for `POINTER_IDLE_MS`. */
  #handlePointerActivity() {
    if (!this.isPresenting) return;
    root.classList.add("pointing");
    clearTimeout(this.#pointerTimer);
    this.#pointerTimer = window.setTimeout(() => root.classList.remove("pointing"), POINTER_IDLE_MS);
  }

  #updateLayout() {
    const { fontSize } = getComputedStyle(root);
    if (fontSize !== this.#fontSize) recreatePlots(this.page.figure?.stage);
    this.#fontSize = fontSize;
    this.page.figure?.stage.keepSquares();
    this.deck.updateLayout();
  }

  /** @param {boolean} isFullscreen */
  setFullscreen(isFullscreen) {
    // If the browser denies the request, the presentation continues in the window.
    if (isFullscreen) root.requestFullscreen?.().catch(() => {});
    else if (document.fullscreenElement) document.exitFullscreen();
  }

  /** @param {KeyboardEvent} event */
  handleKeyDown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    const dialog = /** @type {HTMLDialogElement | null} */ (document.querySelector("dialog[open]"));
    if (dialog && !(this.isPresenting && dialog.querySelector(".code, .room-content"))) return;
    const matchesTarget = (/** @type {string} */ selector) => /** @type {Element} */ (event.target).matches(selector);
    const isTyping = matchesTarget("textarea, select, input:not([type=range], [type=checkbox])");
    const isSpaceUnused = !(isTyping || dialog || matchesTarget("button, summary, [type=checkbox]"));
    // If the page can scroll, the space key keeps its default action.
    const shouldTogglePlayback =
      event.key === " " && isSpaceUnused && (this.isPresenting || root.scrollHeight <= innerHeight);
    const action = shouldTogglePlayback
      ? () => this.page.figure?.toggle()
      : this.isPresenting && this.#getKeyAction(event, isTyping, dialog);
    if (!action) return;
    event.preventDefault();
    if (!event.repeat) action(); // a held clicker button counts as one press
  }

  /**
   * @param {KeyboardEvent} event
   * @param {boolean} isTyping
   * @param {HTMLDialogElement | null} dialog  The open QR code or room dialog, if any.
   */
  #getKeyAction({ key, target }, isTyping, dialog) {
    const isSliderFocused = /** @type {Element} */ (target).matches("[type=range]");
    const direction = PAGE_KEY_DIRECTIONS[key] ?? (!isTyping && !isSliderFocused && ARROW_KEY_DIRECTIONS[key]);
    const letter = isTyping ? "" : key.toLowerCase();
    const unblankScreen = () => delete root.dataset.blank;
    if (root.dataset.blank && (direction || BLANK_COLOUR_BY_KEY[letter] || key === "Escape")) return unblankScreen;
    if (BLANK_COLOUR_BY_KEY[letter]) {
      return () => {
        dialog?.close();
        root.dataset.blank = BLANK_COLOUR_BY_KEY[letter];
      };
    }
    if (direction) {
      return () => {
        dialog?.close();
        // Closing the dialog refocuses the header's button, which would keep the header visible.
        /** @type {HTMLElement | null} */ (document.querySelector("header :focus"))?.blur();
        root.classList.remove("pointing");
        if (direction > 0) this.deck.goForward();
        else this.deck.goBack();
      };
    }
    if (letter === "f") return () => this.setFullscreen(!document.fullscreenElement);
    // A clicker's "start the show" button sends F5, which would otherwise reload the page.
    if (letter !== "q" && key !== "F5") return null;
    return () => {
      unblankScreen();
      if (key === "F5") this.setFullscreen(true);
      if (dialog) dialog.close();
      else if (this.roomHost?.room) this.roomHost.showDialog();
      else if (key !== "F5") this.showQrCode();
    };
  }

  async showQrCode() {
    const link = publicUrl + withKeys({}, this.page.viewLink || currentLink());
    try {
      const src = await (await this.page.session.sendRequest("code", link)).text();
      const qrCode = el("img.code", { src, alt: "QR code of the link below" });
      openDialog(
        "Open this state on your phone",
        qrCode,
        el("p.note", {}, link),
        isLoopbackUrl && el("p.advice", {}, LOOPBACK_ADVICE),
      );
    } catch (error) {
      pageContext.notices.showNotice(/** @type {Error} */ (error).message);
    }
  }
}
