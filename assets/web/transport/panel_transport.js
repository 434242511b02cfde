// @ts-check
// The transport of a notebook or of `panel serve`: messages, files and frames over the Panel component's channel.

import { sendImmediately } from "../panes/bokeh.js";
import { base64Of } from "./serialization.js";
import { Transport } from "./transport.js";

const CHUNK_BYTES = 1_500_000; // below the message size limits of Jupyter and of Bokeh
const MIN_FRAME_INTERVAL_MS = 22;
const MAX_BUFFERED_PACKETS = 3;

export class PanelTransport extends Transport {
  isConnected = true;
  #frameBuffer = /** @type {[string, string, string][]} */ ([]);
  #lastFrameTime = 0;
  #responseCallbacks = /** @type {((text: string) => void)[]} */ ([]);

  /** @param {any} model */
  constructor(model) {
    super();
    this.model = model;
  }

  /** @param {string} text */
  writeText(text) {
    sendImmediately(this.model, text);
  }

  /** @type {Transport["dispatchPacket"]} */
  dispatchPacket(channel, kind, payload) {
    if (!this.clients.has(channel)) return;
    if (kind === "response") this.#responseCallbacks.shift()?.(payload);
    else if (kind.startsWith("frame")) {
      this.#frameBuffer.push([channel, kind, payload]);
      this.#drainFrameBuffer();
    } else super.dispatchPacket(channel, kind, payload);
  }

  /** Jupyter's socket delivers frames in pairs, of which only the second would be painted. */
  #drainFrameBuffer() {
    while (this.#frameBuffer.length) {
      const [channel, kind, payload] = this.#frameBuffer[0];
      const delay = this.#lastFrameTime + MIN_FRAME_INTERVAL_MS - performance.now();
      if (kind === "frame" && delay > 0 && this.#frameBuffer.length <= MAX_BUFFERED_PACKETS) {
        setTimeout(() => this.#drainFrameBuffer(), delay + 1);
        return;
      }
      this.#frameBuffer.shift();
      if (kind === "frame") this.#lastFrameTime = performance.now();
      super.dispatchPacket(channel, kind, payload);
    }
  }

  /** @type {Transport["sendRequest"]} */
  async sendRequest({ channel }, action, body) {
    /** @type {(kind: string, payload: string) => Promise<string>} */
    const sendAndWait = (kind, payload) =>
      new Promise((resolve) => {
        this.#responseCallbacks.push(resolve);
        this.sendPacket(channel, kind, payload);
      });
    const encoded = new Response(body);
    const contentType = encoded.headers.get("Content-Type");
    const bytes = new Uint8Array(await encoded.arrayBuffer());
    for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
      await sendAndWait("chunk", base64Of(bytes.subarray(start, start + CHUNK_BYTES)));
    }
    const { content, error } = JSON.parse(await sendAndWait("request", JSON.stringify([action, contentType])));
    if (error) throw new Error(error);
    return new Response(content);
  }
}
