// @ts-check
// The browser's end of one session, on any transport.

import { FrameChannel } from "./frame_channel.js";
import { MessageQueue } from "./message_queue.js";
import { decode } from "./serialization.js";

/** @import {Failure, Transport} from "./transport.js" */
/**
 * @typedef {import("./message_queue.js").Listener & {visitorId?: string, restoreEntries?: () => Promise<unknown>}} Listener
 *   Only the lab's own page has `restoreEntries`, and saves the session's store in the browser.
 */

const SERVICE_UNAVAILABLE = 503;

export class SessionClient extends MessageQueue {
  id = "";
  channel = "";
  #frameChannels = /** @type {FrameChannel[]} */ ([]);
  #isClosed = false;

  /**
   * @param {Listener} listener
   * @param {Transport} transport
   */
  constructor(listener, transport) {
    super(listener, (text) => transport.sendPacket(this.channel, "messages", text));
    this.listener = listener;
    this.transport = transport;
  }

  open() {
    this.channel = this.transport.addClient(this);
  }

  close() {
    this.#isClosed = true;
    this.transport.removeClient(this.channel);
    for (const frames of this.#frameChannels) frames.close();
  }

  handleConnect() {
    const options = { usesBrowserStorage: Boolean(this.listener.restoreEntries), visitor: this.listener.visitorId };
    this.transport.sendPacket(this.channel, "open", JSON.stringify(options));
  }

  /** @param {Failure} _failure */
  handleDisconnect(_failure) {
    this.id = "";
    this.stopSending();
  }

  /** @type {(kind: string, payload: string) => void} */
  handlePacket(kind, payload) {
    if (kind === "reply") this.handleReply(decode(payload));
    else if (kind === "opened") this.#resumeSession(payload);
    else if (this.listener.restoreEntries) this.transport.reconnectLater(payload);
    else this.listener.handleReply({ notices: [payload] });
  }

  /** @param {string} id */
  async #resumeSession(id) {
    this.id = id;
    try {
      await this.listener.restoreEntries?.();
    } catch (/** @type {any} */ error) {
      if (id !== this.id) return;
      if (error instanceof TypeError || error.cause === SERVICE_UNAVAILABLE) return this.transport.reconnectLater();
      this.listener.handleReply({ notices: [error.message] });
    }
    if (id === this.id) this.startSending();
  }

  /**
   * @param {string} action
   * @param {BodyInit} body
   * @param {AbortSignal} [signal]
   */
  sendRequest(action, body, signal) {
    return this.transport.sendRequest(this, action, body, signal);
  }

  /** Returns a WebSocket-like channel to the frame service. */
  connectFrames() {
    const frames = new FrameChannel(this.transport);
    this.#frameChannels.push(frames);
    if (this.#isClosed) frames.close();
    return frames;
  }
}
