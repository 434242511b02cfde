// @ts-check
// Entry point: the page of `gibbslab serve`. It renders the server's Panel app, whose component mounts the lab.

import { pageContext } from "./page/context.js";
import { PageController } from "./page/page_controller.js";
import { pullSession, showDocument } from "./panes/bokeh.js";
import { socketAt } from "./simulation/socket.js";
import { SessionClient } from "./transport/session_client.js";
import { getSocketUrl, WebSocketTransport } from "./transport/websocket_transport.js";
import { el } from "./util/dom.js";

let rendering = /** @type {Promise<void> | null} */ (null);

/** The component has no state to synchronize, so its session is closed, which saves a socket per visitor. */
async function renderPanelApp() {
  const { token } = await (await fetch("lab", { cache: "no-store" })).json();
  const session = await pullSession(getSocketUrl("lab/ws"), token);
  await showDocument(session.document, document.body.appendChild(el("div", { hidden: true })));
  session.close();
}

const transport = new WebSocketTransport({
  prepare() {
    rendering ??= renderPanelApp().catch((error) => {
      rendering = null;
      throw error;
    });
    return rendering;
  },
  onerror: (message) => pageContext.notices.showConnectionError(message),
});

/** The component fills the page's own elements, and sends its messages over the page's websocket. */
function mountComponent() {
  const capabilities = { connectFrames: socketAt("frames"), hasRooms: true };
  new PageController((controller) => new SessionClient(controller, transport), capabilities).session.open();
}

Object.assign(globalThis, { "gibbslab-page": { mountComponent } });
transport.openSocket();
