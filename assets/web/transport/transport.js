// @ts-check
// The base class of the transports. A transport multiplexes channels: one per session, and one per lattice.

/**
 * @typedef {object} Failure
 * @property {boolean} isFatal  True if the transport will not reconnect by itself.
 * @property {string} [message]  The cause, if it is known.
 */
/**
 * @typedef {object} Client
 * @property {() => void} handleConnect  Called again after each reconnection.
 * @property {(kind: string, payload: any) => void} handlePacket
 * @property {(failure: Failure) => void} handleDisconnect
 * @property {(fraction: number) => void} [handleLoadProgress]
 */

export class Transport {
  clients = /** @type {Map<string, Client>} */ (new Map());
  isConnected = false;

  /**
   * Returns the id of the client's channel. It is random, because several pages may share one Panel component.
   * @param {Client} client
   */
  addClient(client) {
    const channel = Math.random().toString(36).slice(2);
    this.clients.set(channel, client);
    if (this.isConnected) queueMicrotask(() => this.isConnected && this.clients.get(channel)?.handleConnect());
    return channel;
  }

  /** @param {string} channel */
  removeClient(channel) {
    if (this.clients.delete(channel)) this.sendPacket(channel, "close");
  }

  /** @type {(channel: string, kind: string, payload?: string) => void} */
  sendPacket(channel, kind, payload = "") {
    if (this.isConnected) this.writeText(`${channel}|${kind}|${payload}`);
  }

  /** @param {string} text  As `channel|kind|payload`. */
  receiveText(text) {
    const [channel, kind] = text.split("|", 2);
    this.dispatchPacket(channel, kind, text.slice(channel.length + kind.length + 2));
  }

  /** @type {(channel: string, kind: string, payload: any) => void} */
  dispatchPacket(channel, kind, payload) {
    this.clients.get(channel)?.handlePacket(kind, payload);
  }

  notifyConnected() {
    this.isConnected = true;
    for (const client of [...this.clients.values()]) client.handleConnect();
  }

  /** @param {Failure} failure */
  notifyDisconnected(failure) {
    this.isConnected = false;
    for (const client of [...this.clients.values()]) client.handleDisconnect(failure);
  }

  /** @param {string} _text */
  writeText(_text) {}

  /**
   * Sends a request whose body or response is too large for a message. Throws the server's error message.
   * @type {(session: {id: string, channel: string}, action: string, body: any, signal?: AbortSignal) => Promise<Response>}
   */
  async sendRequest(_session, _action, _body, _signal) {
    throw new Error("this transport carries no requests");
  }

  /** Detects a connection that was lost without a close event. */
  async checkConnection() {}

  /**
   * Closes the connection, and opens another after a delay.
   * @param {string} [_message]  The server's reason for rejecting the page.
   */
  reconnectLater(_message) {}
}
