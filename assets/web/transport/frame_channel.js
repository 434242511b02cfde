// @ts-check
// The frame protocol on a channel of a transport, with the interface of a WebSocket.

import { bytesOf } from "./serialization.js";

export class FrameChannel {
  /** Disables the heartbeat: a busy kernel or worker answers late although the connection works. */
  hasNoTimeout = true;
  readyState = /** @type {number} */ (WebSocket.CONNECTING);
  onopen = /** @type {(() => void) | null} */ (null);
  onclose = /** @type {(() => void) | null} */ (null);
  onmessage = /** @type {((event: {data: unknown}) => void) | null} */ (null);

  /** @param {import("./transport.js").Transport} transport */
  constructor(transport) {
    this.transport = transport;
    this.channel = transport.addClient(this);
  }

  /** @param {string} text */
  send(text) {
    this.transport.sendPacket(this.channel, "frame-message", text);
  }

  close() {
    this.readyState = WebSocket.CLOSED;
    this.transport.removeClient(this.channel);
  }

  handleConnect() {
    this.transport.sendPacket(this.channel, "frame-open");
    this.readyState = WebSocket.OPEN;
    this.onopen?.();
  }

  /** @type {(kind: string, payload: string | Uint8Array) => void} */
  handlePacket(kind, payload) {
    if (kind === "frame-close") this.handleDisconnect();
    else if (kind === "frame-message") this.onmessage?.({ data: payload });
    else this.onmessage?.({ data: (typeof payload === "string" ? bytesOf(payload) : payload).buffer });
  }

  handleDisconnect() {
    if (this.readyState === WebSocket.OPEN) this.onclose?.();
  }
}
