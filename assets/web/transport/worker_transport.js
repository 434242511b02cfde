// @ts-check
// The static site's transport: one web worker for all the figures of a page, restarted if it crashes.

import { fetchFile, InvalidFileError, site, resolveSiteUrl } from "../site/files.js";
import { BROWSER_MESSAGE, isKnownToCrash } from "../site/support.js";
import { Transport } from "./transport.js";

const MAX_START_COUNT = 3;
const STABLE_UPTIME_MS = 60_000; // a worker that ran this long did not crash on its initial link
const DEFAULT_MEMORY_GB = 4; // only Chromium reports the device's memory
const GLOBAL_KEY = Symbol.for(resolveSiteUrl(site.worker));

class WorkerTransport extends Transport {
  #responseCallbacks = /** @type {Map<number, (response: any) => void>} */ (new Map());
  #worker = /** @type {Worker | null} */ (null);
  #status = /** @type {"stopped" | "started" | "failed"} */ ("stopped");
  #requestCount = 0;
  #startCount = 0;
  #startTime = 0;
  #failureMessage = "";

  /** @param {import("./transport.js").Client} client */
  addClient(client) {
    const failure = { isFatal: true, message: this.#failureMessage };
    if (this.#status === "failed") queueMicrotask(() => client.handleDisconnect(failure));
    return super.addClient(client);
  }

  /** Does nothing if the worker has already been started. */
  async startWorker() {
    if (this.#status !== "stopped") return;
    this.#status = "started";
    this.#startTime = performance.now();
    this.#startCount += 1;
    const gigabytes = /** @type {any} */ (navigator).deviceMemory ?? DEFAULT_MEMORY_GB;
    if (isKnownToCrash()) return this.#handleFailure("UnsupportedBrowser");
    try {
      await fetchFile(site.worker);
      this.#worker = new Worker(getWorkerUrl(), { type: "module" });
    } catch (error) {
      return this.#handleFailure(error);
    }
    this.#worker.onerror = (event) => this.#handleFailure(event.message);
    this.#worker.onmessage = ({ data }) => this.#handleMessage(data);
    this.#worker.postMessage({ start: { url: resolveSiteUrl("../"), gigabytes } });
  }

  retryAfterFailure() {
    if (this.#status !== "failed") return;
    this.#status = "stopped";
    this.#startCount = 0;
    this.startWorker();
    this.notifyDisconnected({ isFatal: false });
  }

  /** @param {string} text */
  writeText(text) {
    this.#worker?.postMessage({ text });
  }

  /** @type {Transport["sendRequest"]} */
  async sendRequest({ channel }, action, body) {
    /** @param {any} file */
    const describeFile = (file) => ({ name: decodeURIComponent(file.name), file });
    const files = body instanceof FormData ? body.getAll("file").map(describeFile) : [];
    const text = body instanceof FormData ? "" : await new Response(body).text();
    const requestId = ++this.#requestCount;
    const { content, headers, error } = await new Promise((resolve) => {
      if (!this.isConnected) return resolve({ error: "the lab has not loaded yet" });
      this.#responseCallbacks.set(requestId, resolve);
      this.#worker?.postMessage({ requestId, channel, action, text, files });
    });
    if (error) throw Object.assign(new Error(error), { final: true });
    return new Response(content, { headers });
  }

  /** @param {any} data */
  #handleMessage(data) {
    if (data.kind) this.dispatchPacket(data.channel, data.kind, data.payload);
    else if (data.response) {
      this.#responseCallbacks.get(data.requestId)?.(data.response);
      this.#responseCallbacks.delete(data.requestId);
    } else if (data.failure) this.#handleFailure(data.failure);
    else if (data.isReady) this.notifyConnected();
    else for (const client of this.clients.values()) client.handleLoadProgress?.(data.progress);
  }

  /** @param {unknown} cause */
  #handleFailure(cause) {
    console.warn("Gibbs Lab's worker has stopped:", cause);
    this.#worker?.terminate();
    if (performance.now() - this.#startTime > STABLE_UPTIME_MS) this.#startCount = 1;
    const isFatal = !this.isConnected || this.#startCount >= MAX_START_COUNT;
    this.#status = isFatal ? "failed" : "stopped";
    const error = "this needed more memory than the browser gives, so the lab had to start again";
    for (const resolve of this.#responseCallbacks.values()) resolve({ error });
    this.#responseCallbacks.clear();
    this.#failureMessage = describeFailure(String(cause));
    this.notifyDisconnected({ isFatal, message: this.#failureMessage });
    this.startWorker();
  }
}

/** @param {string} cause  An error's name and message. */
function describeFailure(cause) {
  if (cause.includes("InvalidFileError")) return `The lab could not be loaded: ${new InvalidFileError().message}.`;
  return /^(UnsupportedBrowser|CompileError|ReferenceError.*WebAssembly)/.test(cause) ? BROWSER_MESSAGE : "";
}

/** A worker's script must have the page's origin, but it may import one from another origin. */
function getWorkerUrl() {
  const url = resolveSiteUrl(site.worker);
  if (new URL(url).origin === location.origin) return url;
  return URL.createObjectURL(new Blob([`import ${JSON.stringify(url)}`], { type: "text/javascript" }));
}

/** Share's preview is an iframe, which uses the worker of its parent page. */
const ownerWindow = /** @type {any} */ (window.frameElement?.ownerDocument.defaultView ?? window);
ownerWindow[GLOBAL_KEY] ??= ownerWindow === window ? new WorkerTransport() : undefined;

/** @type {WorkerTransport} */
export const workerTransport = ownerWindow[GLOBAL_KEY] ?? new WorkerTransport();
