// @ts-check
// Flow control for a session's messages: one batch is in flight at a time, and later ones are merged.

/** @import {Message, Reply} from "./protocol.js" */
/**
 * @typedef {object} Listener
 * @property {() => Message[]} getInitialMessages  The messages that restore the state in a new session.
 * @property {(reply: Reply) => void} handleReply
 * @property {() => void} updateBusyState
 */

const IDENTITY_FIELDS = ["type", "origin", "pane", "event", "index"];

export class MessageQueue {
  queued = /** @type {Message[]} */ ([]);
  inFlight = /** @type {Message[]} */ ([]);
  isReady = false;
  batchCount = 0;
  #idleCallbacks = /** @type {((value?: unknown) => void)[]} */ ([]);

  /**
   * @param {Listener} listener
   * @param {(text: string) => void} writeBatch
   */
  constructor(listener, writeBatch) {
    this.listener = listener;
    this.writeBatch = writeBatch;
  }

  /** Starts sending to a new session. */
  startSending() {
    Object.assign(this, { isReady: true, inFlight: [], batchCount: 0 });
    this.queued.unshift(...this.listener.getInitialMessages());
    this.#flushQueue();
  }

  /** The session is lost. Settings are idempotent and are sent again; a stroke or a button press is not. */
  stopSending() {
    this.queued.unshift(...this.inFlight.filter(({ type }) => type === "set"));
    Object.assign(this, { isReady: false, inFlight: [] });
  }

  /** @param {Reply} reply */
  handleReply(reply) {
    if (reply.acknowledged === this.batchCount) this.inFlight = [];
    this.listener.handleReply(reply);
    this.#flushQueue();
  }

  get unacknowledged() {
    return [...this.inFlight, ...this.queued];
  }

  get isIdle() {
    return this.isReady && !this.queued.length && !this.inFlight.length;
  }

  /** Resolves when there is a session, and it has acknowledged every message. */
  waitUntilIdle() {
    return new Promise((resolve) => (this.isIdle ? resolve(true) : this.#idleCallbacks.push(resolve)));
  }

  /** True while replies still describe the state before a link that was sent. */
  get isNavigationPending() {
    return this.unacknowledged.some(({ type }) => type === "link");
  }

  /** @param {string} key */
  isSettingPending(key) {
    return this.unacknowledged.some(
      (message) =>
        (message.type === "text" && message.key === key) || (message.type === "set" && key in message.values),
    );
  }

  /**
   * With `replace`, the message replaces a queued one of the same identity. Adjacent stroke segments are joined.
   * @param {Message} message
   */
  sendMessage(message, { replace = false } = {}) {
    const last = this.queued.at(-1);
    const isSame = last && IDENTITY_FIELDS.every((field) => last[field] === message[field]);
    if (isSame && message.type === "set") last.values = { ...last.values, ...message.values };
    else if (isSame && replace) Object.assign(last, message);
    else if (isSame && String(last.path?.at(-1)) === String(message.path?.[0] ?? null)) {
      last.path.push(...message.path.slice(1));
    } else this.queued.push({ ...message });
    this.#flushQueue();
  }

  #flushQueue() {
    if (this.isReady && !this.inFlight.length && this.queued.length) {
      this.inFlight = this.queued.splice(0);
      this.batchCount += 1;
      // Python parses Infinity, which JSON.stringify does not write.
      const text = JSON.stringify(this.inFlight, (_, value) => (value === Infinity ? { $infinity: 1 } : value));
      this.writeBatch(text.replaceAll('{"$infinity":1}', "Infinity"));
    }
    this.listener.updateBusyState();
    if (this.isIdle) for (const resolve of this.#idleCallbacks.splice(0)) resolve();
  }
}
