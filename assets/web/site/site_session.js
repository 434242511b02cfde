// @ts-check
// A session on the static site. Recordings answer until the worker has loaded. The reader's messages are
// queued meanwhile, so the live figure starts with every setting that they made.

import { SessionClient } from "../transport/session_client.js";
import { workerTransport } from "../transport/worker_transport.js";
import { SiteRecordings } from "./recordings.js";

/** @import {Message, Reply} from "../transport/protocol.js" */

const LAYOUT_FIELDS = ["tab", "id", "theme", "subject", "main", "more", "caption", "details"];
const LOAD_FAILED = "The lab could not be loaded, so this stays a recording.";
const LOAD_FAILED_WITHOUT_RECORDING = "The lab could not be loaded. Check your connection.";
const CRASHED = "The lab has stopped several times, perhaps for lack of memory. Your settings are kept.";
const RESTARTING = "The lab had to stop, perhaps for lack of memory. It is starting again with your settings.";

export class SiteSession extends SessionClient {
  /** True while the figure displays a recording. */
  isRecorded = true;
  /** The link that the queued messages apply to. It is cleared when the figure goes live. */
  initialLink = "";
  #loadedFraction = 0;
  #hasFailed = false;

  /** @param {import("../figure/figure_controller.js").FigureController} controller */
  constructor(controller) {
    super(controller, workerTransport);
    this.controller = controller;
    this.recordings = new SiteRecordings("", (reply) => {
      if (!this.isRecorded) return;
      controller.handleReply(reply);
      this.#showStatus();
    });
  }

  /** Downloads in the order of need: the first result, the slider's sweep, and then Python. */
  async open() {
    super.open();
    addEventListener("pagehide", ({ persisted }) => persisted || this.close());
    if (workerTransport.isConnected) return;
    this.initialLink = this.controller.currentLink;
    this.recordings.theme = this.controller.context.theme;
    await this.recordings.openLink(this.initialLink);
    await this.controller.figure?.stage.drawn();
    if (this.controller.isVisible) this.recordings.prefetchSweep();
    workerTransport.startWorker();
  }

  close() {
    super.close();
    this.isRecorded = false;
  }

  /**
   * @param {Message} message
   * @param {object} [options]
   */
  sendMessage(message, options) {
    super.sendMessage(message, options);
    if (!this.isRecorded || workerTransport.isConnected) return;
    this.recordings.handleMessage(message).then(() => {
      this.#showStatus();
      this.recordings.prefetchSweep();
    });
  }

  /** @type {SessionClient["sendRequest"]} */
  async sendRequest(action, body) {
    if (action !== "restore" && !this.#hasFailed && !this.isReady) await this.waitUntilIdle();
    return super.sendRequest(action, body);
  }

  /** A recording's link goes to the address bar immediately, without waiting for the session's. */
  get isNavigationPending() {
    return !this.isRecorded && super.isNavigationPending;
  }

  /** @param {number} fraction */
  handleLoadProgress(fraction) {
    this.#loadedFraction = fraction;
    if (this.controller.isVisible) this.recordings.prefetchSweep(); // it may have been scrolled into view
    this.#showStatus();
  }

  startSending() {
    this.controller.showConnectionError(null);
    super.startSending();
  }

  /** @param {Reply} reply */
  handleReply(reply) {
    super.handleReply(this.isRecorded && reply.view ? this.#switchToLive(reply) : reply);
  }

  /** @param {import("../transport/transport.js").Failure} failure */
  handleDisconnect(failure) {
    super.handleDisconnect(failure);
    this.#hasFailed = failure.isFatal;
    const loadFailure = this.controller.figure ? LOAD_FAILED : LOAD_FAILED_WITHOUT_RECORDING;
    const retry = { label: "Try again", onclick: () => workerTransport.retryAfterFailure() };
    if (!failure.isFatal) this.controller.showConnectionError(this.isRecorded ? null : RESTARTING);
    else this.controller.showConnectionError(failure.message || (this.isRecorded ? loadFailure : CRASHED), retry);
    this.#showStatus();
  }

  /**
   * Keeps the displayed figure if the layout is the same, so that a drag continues without flicker.
   * @param {Reply} reply
   */
  #switchToLive({ view, ...rest }) {
    Object.assign(this, { isRecorded: false, initialLink: "" });
    this.controller.showRecordingStatus("");
    const displayed = this.controller.figure?.view ?? {};
    view.isHistoryStep = false; // the recordings have already pushed the history entries
    const isSame = LAYOUT_FIELDS.every((name) => JSON.stringify(displayed[name]) === JSON.stringify(view[name]));
    if (!isSame) return { view, ...rest };
    Object.assign(displayed, view);
    return rest;
  }

  #showStatus() {
    if (!(this.isRecorded && this.controller.figure)) return;
    const { sliderLabel, isExact } = this.recordings;
    const progress = this.#loadedFraction < 0.995 ? `loading, ${Math.floor(100 * this.#loadedFraction)}%` : "starting";
    const subject = isExact ? "A recording" : "A recording, at other settings than yours";
    const limitation = sliderLabel ? `Only “${sliderLabel}” moves it.` : "";
    const detail = this.#hasFailed ? limitation : `The lab is ${progress}.`;
    this.controller.showRecordingStatus(`${subject}. ${detail}`, this.#hasFailed);
  }
}
