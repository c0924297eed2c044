// A TCP proxy on loopback that injects network faults between a client and a test's gateway.

import { once } from "node:events";
import { connect, createServer } from "node:net";

/** The modes in which the proxy answers each handshake itself. */
const HTTP_ERRORS = {
  badGateway: "502 Bad Gateway",
  leaderUnreachable: "503 Service Unavailable\r\nqueue-leader: some",
  leaderLoading: "503 Service Unavailable\r\nqueue-leader: none",
};

export class FaultProxy {
  port = 0;
  connectionCount = 0;
  /** The next response that contains this text is dropped with its connection. It is then cleared. */
  dropResponseWith;
  /** `[from, to]`, of equal length: a replacement in every response. */
  replacement;
  /** Everything that clients have been sent. */
  responses = "";
  #gateway;
  #mode;
  #server = createServer((client) => this.#accept(client));
  #clients = new Set();
  #upstreams = new Set();

  constructor(gateway) {
    this.#gateway = gateway;
  }

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  /** The README of the scenarios lists the modes. */
  async setMode(mode) {
    this.#mode = mode;
    if (mode === "blackhole") this.#upstreams.forEach((upstream) => upstream.removeAllListeners("close").destroy());
    else if (mode !== "forward" && mode !== "requestsOnly") this.#clients.forEach((client) => client.destroy());
    if (mode === "refuse") {
      this.#server.close();
    } else if (!this.#server.listening) {
      await once(this.#server.listen(this.port, "127.0.0.1"), "listening");
      this.port = this.#server.address().port;
    }
  }

  #accept(client) {
    this.connectionCount++;
    track(this.#clients, client.resume());
    const httpError = HTTP_ERRORS[this.#mode];
    if (httpError) client.once("data", () => client.end(`HTTP/1.1 ${httpError}\r\ncontent-length: 0\r\n\r\n`));
    else if (this.#mode !== "blackhole") this.#forward(client, this.#mode === "handshakeOnly");
  }

  #forward(client, isHandshakeOnly) {
    const upstream = track(this.#upstreams, connect({ port: this.#gateway.port, host: "127.0.0.1" }));
    client.on("data", (data) => upstream.write(data)).on("close", () => upstream.destroy());
    upstream.on("close", () => client.end());
    upstream.on("data", (data) => {
      if (this.#mode === "requestsOnly") return;
      let text = data.toString("latin1");
      if (this.dropResponseWith && text.includes(this.dropResponseWith)) {
        this.dropResponseWith = undefined;
        return upstream.destroy();
      }
      if (this.replacement) text = text.replaceAll(...this.replacement);
      this.responses += text;
      client.write(text, "latin1");
      if (isHandshakeOnly) upstream.removeAllListeners("close").destroy();
    });
  }
}

function track(sockets, socket) {
  sockets.add(socket);
  return socket
    .setNoDelay()
    .on("error", () => socket.destroy())
    .on("close", () => sockets.delete(socket));
}
