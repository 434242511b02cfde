// @ts-check
// The web worker: starts Python, and relays messages between the page and app/hosts/worker.

import { inflateBytes } from "./transport/archive.js";
import { fetchFile, fetchFileSync, importFile, site } from "./site/files.js";
import { openFile } from "./site/pictures.js";

const BYTES_PER_GIGABYTE = 2 ** 30;
const WASM_PAGE_BYTES = 65536; // the unit of WebAssembly.Memory.grow
/** Python's file system. */
let fileSystem = /** @type {any} */ (null);

/** @param {Uint8Array} bundle  A decompressed bundle from app/site_builder/bundles.py. */
function unpackBundle(bundle) {
  let offset = bundle.indexOf(10) + 1;
  for (const [path, size] of Object.entries(JSON.parse(new TextDecoder().decode(bundle.subarray(0, offset))))) {
    fileSystem.mkdirTree(path.slice(0, path.lastIndexOf("/")));
    fileSystem.writeFile(path, bundle.subarray(offset, offset + size), { canOwn: true });
    offset += size;
  }
}

/**
 * A phone kills a tab that uses too much memory. If the allocation fails first, Python can report it and continue.
 * @param {number} gigabytes  The device's memory.
 */
function limitMemory(gigabytes) {
  const { grow } = WebAssembly.Memory.prototype;
  WebAssembly.Memory.prototype.grow = function (pageCount) {
    if (this.buffer.byteLength + pageCount * WASM_PAGE_BYTES > (gigabytes * BYTES_PER_GIGABYTE) / 4)
      throw new RangeError("no memory");
    return grow.call(this, pageCount);
  };
}

/** The browser functions that Python calls. */
const browser = {
  unpack: unpackBundle,
  openFile,
  /** @type {(channel: string, kind: string, payload: string | Uint8Array) => void} */
  sendPacket: (channel, kind, payload) => postMessage({ channel, kind, payload }),

  fetchFileSync,

  /**
   * Fetches a model's files into `directory`. `outcome` resolves to the function that opens its tokenizer.
   * @param {string} directory
   * @param {[string, string, number][]} parts  Each part's target file, name on the site, and size in bytes.
   */
  download(directory, parts) {
    const abortController = new AbortController();
    const sumBytes = (/** @type {typeof parts} */ selectedParts) =>
      selectedParts.reduce((total, part) => total + part[2], 0);
    const addProgress = (/** @type {number} */ bytes) => (state.share += bytes / sumBytes(parts));
    async function fetchModelFiles() {
      fileSystem.mkdirTree(directory);
      for (const file of new Set(parts.map((part) => part[0]))) {
        const fileParts = parts.filter((part) => part[0] === file);
        const content = new Uint8Array(sumBytes(fileParts));
        for (const [index, [, name]] of fileParts.entries()) {
          content.set(await fetchFile(name, addProgress, abortController.signal), sumBytes(fileParts.slice(0, index)));
        }
        fileSystem.writeFile(`${directory}/${file}`, content, { canOwn: true });
      }
      return (await importFile(site.tokenizer)).openTokenizer;
    }
    const outcome = fetchModelFiles().catch((error) => {
      if (error instanceof RangeError) throw new Error("this device has too little memory for it");
      if (!abortController.signal.aborted)
        throw error instanceof TypeError ? new Error("the site could not be reached") : error;
    });
    const state = { share: 0, done: false, outcome, cancel: () => abortController.abort() };
    outcome.catch(() => {}).then(() => (state.done = true));
    return state;
  },
};

/** @param {{url: string, gigabytes: number}} page */
async function startPython({ url, gigabytes }) {
  let downloadedFraction = 0;
  /** @param {string} name */
  const fetchWithProgress = (name) =>
    fetchFile(name, (bytes) => {
      const previousFraction = downloadedFraction;
      downloadedFraction += bytes / site.bytes;
      if (Math.floor(100 * downloadedFraction) > Math.floor(100 * previousFraction))
        postMessage({ progress: downloadedFraction });
    });
  /** @param {Uint8Array<ArrayBuffer>} content */
  const inflateContent = (content) => inflateBytes(content).arrayBuffer();
  limitMemory(gigabytes);
  const [wasm, bootBundle, { loadPyodide }, glue] = await Promise.all([
    fetchWithProgress(site.wasm).then(inflateContent).then(WebAssembly.compile),
    fetchWithProgress(site.boot).then(inflateContent),
    importFile(site.loader),
    importFile(site.glue),
  ]);
  // The lab's bundle downloads while Python starts.
  const labBundle = fetchWithProgress(site.start);
  labBundle.catch(reportFailure);
  // Pyodide would fetch its two large files by their default names, and only warn if that failed.
  const originals = { fetch: self.fetch, instantiateStreaming: WebAssembly.instantiateStreaming };
  const EMPTY_ZIP = Uint8Array.of(80, 75, 5, 6, ...new Uint8Array(18));
  self.fetch = async () => new Response(EMPTY_ZIP);
  WebAssembly.instantiateStreaming = async (_, imports) => {
    const instance = await WebAssembly.instantiate(wasm, imports).catch((error) => reportFailure(error));
    return { module: wasm, instance: /** @type {WebAssembly.Instance} */ (instance) };
  };
  const python = await loadPyodide({
    indexURL: site.baseUrl,
    lockFileContents: { info: site.info, packages: {} },
    createPyodideModule: glue.default,
    env: { PYTHONPATH: site.library, PYTHONDONTWRITEBYTECODE: "1" },
    /** @param {any} pyodideFileSystem */
    fsInit: async (pyodideFileSystem) => {
      fileSystem = pyodideFileSystem;
      unpackBundle(new Uint8Array(bootBundle));
    },
  });
  self.fetch = originals.fetch;
  WebAssembly.instantiateStreaming = originals.instantiateStreaming;
  python._api.on_fatal = reportFailure;
  Object.assign(self, { python }); // for debugging in the browser's console
  const contents = python.pyimport("compression.zstd").decompress(python.toPy(await labBundle));
  unpackBundle(contents.toJs());
  contents.destroy();
  python.runPython("import sys; sys.path_importer_cache.clear()");
  return python
    .pyimport("gibbslab.app.hosts.worker")
    .start_worker(browser, JSON.stringify({ url, models: site.models }));
}

/** @param {unknown} error */
function reportFailure(error) {
  postMessage({ failure: String(error) });
}

/** The WorkerTransport of app/hosts/worker. */
let transport = /** @type {any} */ (null);

self.onmessage = async ({ data }) => {
  if (data.start) {
    transport = await startPython(data.start).catch(reportFailure);
    if (transport) postMessage({ isReady: true });
  } else if (data.action) {
    const { requestId, channel, action, text, files } = data;
    postMessage({ requestId, response: await transport.handle_request(channel, action, text, files) });
  } else transport.receive_text(data.text);
};
