// @ts-check
// The transport of `gibbslab serve`: messages over a websocket that reconnects, and requests over HTTP.

import { Transport } from "./transport.js";

const RETRY_DELAYS_MS = [500, 1000, 2000, 4000];
const REJECTED_DELAY_MS = 10_000;
const SERVICE_UNAVAILABLE = 503;
/** Prefixes each fragment of a long message except the last. */
const FRAGMENT_PREFIX = "+";
const CONNECTION_LOST = "The connection to the server is lost. Reconnecting; your settings and data are safe.";

/**
 * The server's errors are plain text; a proxy's are HTML pages.
 * @param {Response} response
 */
async function readErrorMessage(response) {
  const isPlainText = response.headers.get("Content-Type")?.startsWith("text/plain");
  return isPlainText ? await response.text() : `The server refused that (${response.status} ${response.statusText}).`;
}

/** @param {string} path */
export const getSocketUrl = (path) => new URL(path, location.href).href.replace("http", "ws");

export class WebSocketTransport extends Transport {
  #socket = /** @type {WebSocket | null} */ (null);
  #failureCount = 0;
  #retryTimer = 0;

  /**
   * @param {object} hooks
   * @param {() => Promise<unknown>} hooks.prepare  Runs in parallel with each connection attempt; throws if it fails.
   * @param {(message: string | null) => void} hooks.onerror  Gets null when a session has opened.
   */
  constructor(hooks) {
    super();
    this.hooks = hooks;
    addEventListener("offline", () => this.checkConnection());
    document.addEventListener("visibilitychange", () => !document.hidden && this.checkConnection());
  }

  openSocket() {
    const socket = new WebSocket(getSocketUrl("session"));
    let fragments = "";
    this.#socket = socket;
    socket.onopen = () => this.notifyConnected();
    socket.onclose = async () => {
      // A failed handshake has no status, so HTTP is asked whether the server is at its connection limit.
      const response = this.isConnected ? null : await fetch("healthz", { cache: "no-store" }).catch(() => null);
      const message = response?.status === SERVICE_UNAVAILABLE ? await readErrorMessage(response) : undefined;
      if (socket === this.#socket) this.reconnectLater(message);
    };
    socket.onmessage = ({ data }) => {
      const isFragment = data.startsWith(FRAGMENT_PREFIX);
      const text = fragments + data.slice(1);
      fragments = isFragment ? text : "";
      if (!isFragment) this.receiveText(text);
    };
    this.hooks.prepare().catch(() => socket === this.#socket && this.reconnectLater());
  }

  /** @type {Transport["dispatchPacket"]} */
  dispatchPacket(channel, kind, payload) {
    if (kind === "reply" && this.#failureCount) {
      this.#failureCount = 0;
      this.hooks.onerror(null);
    }
    super.dispatchPacket(channel, kind, payload);
  }

  /** @param {string} text */
  writeText(text) {
    this.#socket?.send(text);
  }

  async checkConnection() {
    const socket = this.#socket;
    if (!this.isConnected) return;
    await fetch("healthz", { cache: "no-store" }).catch(() => socket === this.#socket && this.reconnectLater());
  }

  /** @param {string} [message] */
  reconnectLater(message) {
    const delay = message ? REJECTED_DELAY_MS : (RETRY_DELAYS_MS[this.#failureCount] ?? Math.max(...RETRY_DELAYS_MS));
    if (this.#socket) Object.assign(this.#socket, { onopen: null, onclose: null, onmessage: null }).close();
    this.#socket = null;
    this.#failureCount += 1;
    this.notifyDisconnected({ isFatal: false });
    this.hooks.onerror(message ?? CONNECTION_LOST);
    clearTimeout(this.#retryTimer);
    this.#retryTimer = window.setTimeout(() => this.openSocket(), delay * (0.75 + Math.random() / 2));
  }

  /** @type {Transport["sendRequest"]} */
  async sendRequest({ id }, action, body, signal) {
    const response = await fetch(`session/${id || "none"}/${action}`, { method: "POST", body, signal });
    if (response.ok) return response;
    throw new Error(await readErrorMessage(response), { cause: response.status });
  }
}
