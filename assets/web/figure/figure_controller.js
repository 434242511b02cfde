// @ts-check
// Connects a figure to its session, in every host: sends the user's input, and renders each reply.

import { sendFiles } from "../transport/uploads.js";
import { el, prose, save } from "../util/dom.js";
import { Figure, watchVisibility } from "./figure.js";

/** @import {Message, Reply, Values} from "../transport/protocol.js" */

const REFRESH_RETRY_MS = 250;
const NO_UPLOAD_CONTROL =
  "This view takes no files. Pictures go to Hopfield, tables to Kernels, and arrays to Attention.";

export class FigureController {
  /** A SessionClient or a ReplayTransport, which the host assigns. */
  session = /** @type {any} */ (null);
  figure = /** @type {any} */ (null);
  /** The settings including unacknowledged input, and as the session last confirmed them. */
  values = /** @type {Values} */ ({});
  confirmedValues = /** @type {Values} */ ({});
  /** The link to the open tab's settings. It is empty if a Python program owns the state. */
  viewLink = "";
  simulationId = "";
  isVisible = true;
  isWorking = false;
  /** The number of uploads and undos in progress. */
  taskCount = 0;
  #refreshTimer = 0;
  #isOffline = false;

  /**
   * @param {import("./render_context.js").RenderContext} context
   * @param {HTMLElement} node  The figure runs only while this is visible. It also receives dropped files.
   * @param {{live?: boolean, connectFrames?: () => unknown, publicUrl?: string, hasRooms?: boolean}} capabilities
   */
  constructor(context, node, capabilities = {}) {
    this.context = context;
    /** The interface of panes and controls to their host; docs/architecture.md lists it. */
    this.host = {
      context,
      live: true,
      paused: matchMedia("(prefers-reduced-motion: reduce)").matches,
      connectFrames: () => this.session.connectFrames(),
      ...capabilities,
      isRecorded: () => Boolean(this.session.isRecorded),
      showNotice: (/** @type {string} */ text) => context.notices.showNotice(text),
      send: this.sendViewMessage.bind(this),
      set: this.setValues.bind(this),
      upload: this.uploadFiles.bind(this),
      /** @param {string} id */
      setSimulation: (id) => {
        this.simulationId = id;
        this.session.sendMessage({ type: "simulation", id });
      },
      /** @type {(tab: string, view: string, values: Values) => void} */
      reopenView: (tab, view, values) => {
        this.sendMessage({ type: "open", tab, view });
        this.sendMessage({ type: "set", values });
      },
    };
    /** @param {boolean} isVisible */
    const handleVisibility = (isVisible) => {
      this.isVisible = isVisible;
      this.figure?.stage.tell("visible", isVisible);
    };
    watchVisibility(handleVisibility, node.querySelector("main") ?? node); // an article may follow it
    if (!this.host.live) return;
    const dropTarget = node === document.body ? document.documentElement : node;
    dropTarget.addEventListener("dragover", (event) => event.preventDefault());
    dropTarget.addEventListener("drop", (event) => this.#handleDrop(event));
  }

  /** The link that a new session opens. */
  get currentLink() {
    return this.viewLink;
  }

  /** @returns {Message[]} */
  getInitialMessages() {
    return [
      { type: "theme", theme: this.context.theme },
      { type: "simulation", id: this.simulationId },
      { type: "link", link: this.session.initialLink || this.currentLink },
    ];
  }

  /**
   * @param {Message} message
   * @param {object} [options]
   */
  sendMessage(message, options) {
    this.context.notices.removeExpired();
    this.context.undoStack.removeExpired();
    this.session.sendMessage(message, options);
  }

  /**
   * The session drops this message if the view has closed before it arrives.
   * @param {Message} message
   * @param {object} [options]
   */
  sendViewMessage(message, options) {
    this.sendMessage({ ...message, origin: `${this.figure.view.tab}/${this.figure.view.id}` }, options);
  }

  /** @param {Values} values */
  setValues(values) {
    this.values = { ...this.values, ...values };
    this.sendViewMessage({ type: "set", values });
    this.figure.stage.tell("settings", this.confirmedValues, this.values);
  }

  /** @param {Reply} reply */
  handleReply(reply) {
    const { notices } = this.context;
    if (reply.view) this.openView(reply.view);
    if (reply.values) this.showSettings(reply);
    if (reply.entries) this.handleStoreChanges(reply);
    if (reply.file) save(new Blob([reply.file[1]]), reply.file[0]);
    if (reply.status) this.showProgress(reply.status[1], `${reply.status[0]}…`);
    if (reply.result) {
      const { dataset } = this.context.getElement("view");
      this.figure.show(reply.result);
      notices.setPinnedNotices(reply.result.notices);
      dataset.results = String(Number(dataset.results ?? 0) + 1);
    }
    if (reply.smallerSize) {
      const { notice, label, values } = reply.smallerSize;
      notices.showNotice(notice, { action: { label, onclick: () => this.setValues(values) } });
    }
    for (const text of reply.notices ?? []) notices.showNotice(text);
    if (reply.working !== undefined) {
      this.isWorking = reply.working;
      this.showProgress(reply.working ? (reply.result?.progress ?? 0) : null);
    }
    if (this.figure?.view.refresh) this.#scheduleRefresh(1000 * this.figure.view.refresh);
    else clearTimeout(this.#refreshTimer);
  }

  /** @param {Reply} reply */
  handleStoreChanges({ loss }) {
    if (loss) this.context.undoStack.offerUndo(loss.text, () => loss.undo.map((message) => this.sendMessage(message)));
  }

  /** @param {number} delayMs */
  #scheduleRefresh(delayMs) {
    clearTimeout(this.#refreshTimer);
    this.#refreshTimer = window.setTimeout(() => {
      if (this.isVisible && this.session.isIdle && !this.isWorking) this.session.sendMessage({ type: "refresh" });
      else this.#scheduleRefresh(REFRESH_RETRY_MS);
    }, delayMs);
  }

  /** @param {any} view */
  openView(view) {
    const { context } = this;
    const hadDetailsFocus = context.scope.activeElement === this.figure?.details;
    this.figure?.destroy();
    context.notices.setPinnedNotices([]);
    Object.assign(context.getElement("view").dataset, { tab: view.tab, view: view.id });
    context.getElement("question").replaceChildren(...prose(view.question));
    this.figure = new Figure(context.getElement("scene"), view, this.host);
    if (hadDetailsFocus) this.figure.details.focus({ preventScroll: true });
    if (view.shouldRestart) this.figure.stage.tell("restart");
    this.figure.stage.tell("visible", this.isVisible);
  }

  /** @param {Reply} reply */
  showSettings({ values = {}, controls, viewLink = this.viewLink }) {
    /** @param {string} key */
    const getValue = (key) => (this.session.isSettingPending(key) && key in this.values ? this.values : values)[key];
    this.values = Object.fromEntries(Object.keys(values).map((key) => [key, getValue(key)]));
    this.confirmedValues = values;
    this.viewLink = viewLink;
    this.figure.describe(controls);
    this.figure.board.set(this.values);
    this.figure.stage.tell("settings", values, this.values);
  }

  /** @param {number | null} fraction  Null hides the progress bar. */
  showProgress(fraction, message = "") {
    Object.assign(this.context.getElement("progress"), { hidden: fraction == null, value: fraction ?? 0 });
    this.context.getElement("status").textContent = message;
  }

  /**
   * @param {string} text  Empty if the figure is live.
   * @param {boolean} isOffline  True if no session will open.
   */
  showRecordingStatus(text, isOffline = false) {
    const { context } = this;
    context.root.classList.toggle("recorded", Boolean(text));
    if (!context.getElement("recorded")) context.getElement("view").append(el("p", { id: "recorded" }));
    context.getElement("recorded").textContent = text;
    this.#isOffline = isOffline;
    this.updateBusyState();
  }

  /** @type {import("./notices.js").Notices["showConnectionError"]} */
  showConnectionError(text, action) {
    this.context.notices.showConnectionError(text, action);
  }

  updateBusyState() {
    const view = this.context.getElement("view");
    if (!view) return; // the figure has been removed
    view.ariaBusy = String(!this.#isOffline && (!this.session.isIdle || this.taskCount > 0));
    view.dataset.working = String(this.isWorking);
  }

  /** @param {DragEvent} event */
  #handleDrop(event) {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    const uploadControl = [...this.figure.board.controls.values()].find((control) => control.take);
    if (uploadControl) uploadControl.take([...event.dataTransfer.files]);
    else this.host.showNotice(NO_UPLOAD_CONTROL);
  }

  /**
   * @param {string} control
   * @param {{megabytes: number}} spec
   * @param {File[]} files
   */
  async uploadFiles(control, { megabytes }, files) {
    const { tab, id } = this.figure.view;
    await this.runTask(() => sendFiles(this, `${tab}/${id}/${control}`, megabytes, files));
  }

  /**
   * Marks the figure as busy during `task`, and then recomputes the view.
   * @param {() => Promise<unknown>} task
   */
  async runTask(task) {
    this.taskCount += 1;
    this.updateBusyState();
    await task();
    this.taskCount -= 1;
    this.sendMessage({ type: "refresh" });
  }

  destroy() {
    clearTimeout(this.#refreshTimer);
    this.figure?.destroy();
    this.figure = null;
    this.session.close();
  }
}
