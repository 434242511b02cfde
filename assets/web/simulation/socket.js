// The frame socket: it acknowledges what was painted, notices a dead line, and reconnects.
import { decodeFrame } from "./frame.js";

const SOCKET_QUIET_MS = 3000;
const SOCKET_DEAD_MS = 8000;
const SOCKET_LONGEST_RETRY_MS = 5000;

export const socketAt = (path) => () => new WebSocket(new URL(path, location.href).href.replace("http", "ws"));

export function randomSecret() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * `listener` has:
 *   greeting()       the first message of each connection
 *   hear(message)    a JSON message from the server
 *   note(frame)      every frame, as it arrives
 *   paint(frame)     the newest frame, at most once a screen refresh
 *   trouble(text)    why there are no frames; "" once there are
 */
export class FrameSocket {
  #socket = null;
  #newest = null;
  #received = 0;
  #acknowledged = 0;
  #acknowledgedAt = 0;
  #heardAt = 0;
  #waitingSince = null;
  #failures = 0;
  #refusal = null;
  #retry = 0;
  #drawing = 0;
  #visible = true;

  /** `connect()` gives a WebSocket or its like. One that is `hasNoTimeout` may be silent for any time. */
  constructor(connect, listener, acknowledgeEveryMs = 100) {
    this.connect = connect;
    this.listener = listener;
    this.acknowledgeEveryMs = acknowledgeEveryMs;
    this.reconnect();
    if (this.#socket.hasNoTimeout) return;
    setInterval(() => this.#checkPulse(), 1000);
    addEventListener("online", () => this.reconnect());
    document.addEventListener("visibilitychange", () => document.hidden || this.reconnect());
  }

  get connected() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  /** Whether the server has said no, for a reason that waiting will not mend. */
  get refused() {
    return this.#refusal?.retry === false;
  }

  /** Dropped while disconnected: the next greeting carries the present settings. */
  send(type, fields = {}) {
    if (this.connected) this.#socket.send(JSON.stringify({ type, ...fields }));
  }

  /** An unseen lattice acknowledges nothing, so the server stops sending and then simulating. */
  setVisible(visible) {
    this.#visible = visible;
    this.#requestDraw();
  }

  /** Connects now, unless there is a connection already. */
  reconnect() {
    if (this.#socket) return;
    clearTimeout(this.#retry);
    const socket = (this.#socket = this.connect());
    this.#received = this.#acknowledged = 0;
    this.#refusal = null;
    this.#waitingSince = performance.now();
    socket.binaryType = "arraybuffer";
    socket.onopen = () => socket.send(JSON.stringify(this.listener.greeting()));
    socket.onmessage = ({ data }) => this.#receive(data);
    socket.onclose = () => this.#drop();
  }

  #receive(data) {
    this.#heardAt = performance.now();
    this.#waitingSince = null;
    if (typeof data === "string") {
      const message = JSON.parse(data);
      // A room's line may carry no frames, so its greeting also shows that it works.
      if (message.type === "leading" || message.type === "status") this.#failures = 0;
      if (message.type === "refused") this.#refusal = message;
      else this.listener.hear(message);
      return;
    }
    if (this.#received++ === 0) {
      this.#failures = 0;
      this.listener.trouble("");
    }
    this.#newest = decodeFrame(new Uint8Array(data));
    this.listener.note(this.#newest);
    this.#requestDraw();
  }

  #requestDraw() {
    this.#drawing ||= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    this.#drawing = 0;
    if (!this.#visible) return;
    if (this.#newest) this.listener.paint(this.#newest);
    this.#newest = null;
    if (this.#acknowledged === this.#received) return;
    const now = performance.now();
    if (now - this.#acknowledgedAt < this.acknowledgeEveryMs) return this.#requestDraw();
    this.#acknowledgedAt = now;
    this.#acknowledged = this.#received;
    this.send("ack", { count: this.#received });
  }

  /** Lost Wi-Fi and a sleeping phone close nothing; only an unanswered ping reveals them. */
  #checkPulse() {
    if (!this.#socket || document.hidden) return;
    const now = performance.now();
    if (this.#waitingSince !== null) {
      if (now - this.#waitingSince > SOCKET_DEAD_MS) this.#drop();
    } else if (now - this.#heardAt > SOCKET_QUIET_MS) {
      this.#waitingSince = now;
      this.send("ping");
    }
  }

  #drop() {
    Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.#socket = null;
    this.listener.trouble(this.#refusal?.text ?? "The connection is lost. Reconnecting…");
    if (this.refused) return;
    // The random part keeps a whole hall from returning in the same instant.
    const wait = Math.min(SOCKET_LONGEST_RETRY_MS, 500 * 2 ** this.#failures++);
    this.#retry = setTimeout(() => this.reconnect(), wait * (0.5 + Math.random() / 2));
  }
}
