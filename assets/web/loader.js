// @ts-check
// Entry point: the ESM of the Panel component. Its program is large, so each browser page gets it once,
// from Python or from the server's own page, and a notebook does not save it with every cell.

const FIRST_PING_INTERVAL_MS = 100;
const SERVER_HINT =
  "Gibbs Lab cannot reach the kernel. If running this cell again does not make the figure live, " +
  "install pyviz_comms in the Jupyter server's environment, and restart the server.";
const globals = /** @type {any} */ (globalThis);
const createId = () => Math.random().toString(36).slice(2);

/** @param {{model: any, el: HTMLElement}} component */
export function render({ model, el }) {
  const key = `gibbslab-${model.program}`;
  const channel = createId();
  let isRemoved = false;
  let isConnected = false;
  let figure = /** @type {any} */ (null);
  /** @param {(text: string) => void} listener */
  const addTextListener = (listener) => {
    model.on("msg:custom", listener);
    model.on("packet", () => listener(model.packet.replace(/^\d+\|/, ""))); // in marimo and VS Code
  };
  const mountFigure = () => {
    if (!isRemoved) figure = globals[key].mountComponent(el, model, addTextListener);
  };
  model.on("remove", () => {
    isRemoved = true;
    figure?.destroy();
  });
  if (model.program === "page") return mountFigure(); // the server's page has its own program and connection

  addTextListener(async (text) => {
    const programPrefix = `${channel}|program|`;
    if (text === `${channel}|ping|` && !isConnected) {
      isConnected = true;
      if (globals[key]) mountFigure();
      else model.send_msg(programPrefix);
    } else if (text.startsWith(programPrefix)) {
      const program = new Blob([text.slice(programPrefix.length)], { type: "text/javascript" });
      globals[key] ??= await import(URL.createObjectURL(program));
      mountFigure();
    }
  });
  // A host may drop messages until it has finished rendering. A saved notebook has no kernel to reply,
  // so its saved picture stays visible.
  /** @param {number} interval */
  const sendPing = (interval) => {
    if (isConnected || isRemoved) return;
    model.send_msg(`${channel}|ping|`);
    setTimeout(sendPing, interval, 1.5 * interval);
  };
  connectMissingComms(model).catch(() => el.append(SERVER_HINT));
  sendPing(FIRST_PING_INTERVAL_MS);
}

/**
 * Panel gets its comms from the JupyterLab extension of pyviz_comms, which only the server's environment can
 * provide. Without that extension, this connects them through the server's API. Rejects if the kernel is unreachable.
 * @param {any} model
 */
async function connectMissingComms(model) {
  const config = document.getElementById("jupyter-config-data")?.textContent;
  const manager = model.document.roots().find((/** @type {any} */ root) => root.type.endsWith("CommManager"));
  if (!config || !manager || globals.comm_manager || globals.PyViz.kernels[manager.plot_id]) return;
  if (!model.kernel_id) throw new Error("kernel_id is empty");
  const url = new URL(`${JSON.parse(config).baseUrl}api/kernels/${model.kernel_id}`, location.href).href;
  const key = `gibbslab-${url}`;
  globals[key] ??= new KernelConnection(url);
  globals.PyViz.kernels[manager.plot_id] = globals[key];
  delete globals.PyViz.comms[manager.client_comm_id];
  manager.initialize(); // it found no kernel when it was created
  try {
    await globals[key].connect();
  } catch (error) {
    if ((await fetch(url)).status !== 404) throw error; // 404: a saved notebook's kernel no longer exists
  }
}

/** The comms of one kernel over a WebSocket, with the interface of an entry of `PyViz.kernels`. */
class KernelConnection {
  /** @param {string} url  The kernel's URL in the Jupyter server's API. */
  constructor(url) {
    this.url = url;
    this.session = `gibbslab-${createId()}`;
    this.socket = /** @type {Promise<WebSocket> | null} */ (null);
    this.targets = /** @type {Map<string, (comm: any) => void>} */ (new Map());
    this.comms = /** @type {Map<string, any>} */ (new Map());
  }

  connect() {
    this.socket ??= new Promise((resolve, reject) => {
      const url = `${this.url.replace(/^http/, "ws")}/channels?session_id=${this.session}`;
      const socket = new WebSocket(url, "v1.kernel.websocket.jupyter.org");
      socket.binaryType = "arraybuffer";
      socket.onopen = () => resolve(socket);
      socket.onmessage = ({ data }) => this.receiveMessage(data);
      socket.onclose = () => {
        this.socket = null; // the next message reconnects
        reject(new Error(`cannot open ${url}`));
      };
    });
    return this.socket;
  }

  /** @type {(target: string, onOpen: (comm: any) => void) => void} */
  registerCommTarget(target, onOpen) {
    this.targets.set(target, onOpen);
  }

  /** @param {string} target */
  connectToComm(target) {
    const id = createId();
    const comm = {
      active: true,
      open: () => this.sendMessage("comm_open", { comm_id: id, target_name: target, data: {} }),
      /** @type {(data: object, metadata: object, buffers: ArrayBuffer[]) => void} */
      send: (data, _metadata, buffers) => this.sendMessage("comm_msg", { comm_id: id, data }, buffers),
    };
    this.comms.set(id, comm);
    return comm;
  }

  /**
   * A message is the number of offsets, the offsets, and the parts between them. The integers have 64 bits.
   * @type {(type: string, content: object, buffers?: ArrayBuffer[]) => void}
   */
  sendMessage(type, content, buffers = []) {
    const date = new Date().toISOString();
    const header = { msg_id: createId(), msg_type: type, session: this.session, username: "", date, version: "5.3" };
    const texts = ["shell", ...[header, {}, {}, content].map((part) => JSON.stringify(part))];
    const parts = [...texts.map((text) => new TextEncoder().encode(text)), ...buffers];
    const offsets = [8 * (parts.length + 2)];
    for (const [index, part] of parts.entries()) offsets.push(offsets[index] + part.byteLength);
    const message = new Blob([BigUint64Array.from([offsets.length, ...offsets], BigInt), ...parts]);
    this.connect().then(
      (socket) => socket.send(message),
      () => {}, // connectMissingComms reports the failure
    );
  }

  /** @param {ArrayBuffer} data */
  receiveMessage(data) {
    const offsetCount = Number(new BigUint64Array(data, 0, 1)[0]);
    const offsets = Array.from(new BigUint64Array(data, 8, offsetCount), Number);
    const parts = offsets.slice(1).map((end, index) => data.slice(offsets[index], end));
    const [header, , metadata, content] = parts.slice(1, 5).map((part) => JSON.parse(new TextDecoder().decode(part)));
    if (header.msg_type === "comm_open" && this.targets.has(content.target_name)) {
      this.comms.set(content.comm_id, {});
      this.targets.get(content.target_name)?.(this.comms.get(content.comm_id));
    } else if (header.msg_type === "comm_msg") {
      const buffers = parts.slice(5).map((part) => new DataView(part));
      this.comms.get(content.comm_id)?.onMsg?.({ content, metadata, buffers });
    }
  }
}
