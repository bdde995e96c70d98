import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { connect } from "node:net";

/**
 * A reverse proxy in front of a real server, as a network that can misbehave. It also serves the empty page
 * that the client runs in.
 */
export class Gateway {
  url;
  /** `{ path, status }` of each answered request. */
  requests = [];
  /** Handlers by path, which answer in place of the server. */
  routes = new Map();
  /** What becomes of a new socket: "pass", "refuse", or "hold" until `release`. */
  sockets = "pass";
  socketAttempts = 0;
  /** How many writes of the browser the newest socket has passed on. */
  forwarded = 0;
  /** The next socket breaks after carrying this many bytes from the server. */
  breakAfter;
  #upstream;
  #tunnels = new Set();
  #held = [];
  #server;

  /** With `tls`, a key and a certificate, it speaks https and wss. */
  static async start(upstream, tls) {
    const gateway = new Gateway();
    const serve = (request, response) => gateway.#serve(request, response);
    gateway.#server = tls ? createSecureServer(tls, serve) : createServer(serve);
    gateway.#upstream = upstream && new URL(upstream);
    gateway.#server.on("upgrade", (request, socket) => gateway.#upgrade(request, socket));
    await once(gateway.#server.listen(0, "127.0.0.1"), "listening");
    gateway.url = `${tls ? "https" : "http"}://127.0.0.1:${gateway.#server.address().port}`;
    gateway.serve("/blank", "text/html", "<!doctype html><title>client</title>");
    return gateway;
  }

  serve(path, type, body, { status = 200, headers } = {}) {
    this.routes.set(path, (response) =>
      response.writeHead(status, { "content-type": type, ...headers }).end(body),
    );
  }

  /** Leaves requests for `path` unanswered. */
  stall(path) {
    this.routes.set(path, () => {});
  }

  release() {
    this.sockets = "pass";
    for (const open of this.#held.splice(0)) open();
  }

  /** Open sockets carry nothing more, and neither end is told. */
  silence() {
    for (const socket of this.#tunnels) socket.unpipe();
  }

  /** Open sockets break. */
  cut() {
    for (const socket of this.#tunnels) socket.destroy();
  }

  close() {
    this.cut();
    this.#server.close();
    this.#server.closeAllConnections();
  }

  #serve(request, response) {
    const { method, headers, url: path } = request;
    response.on("finish", () => this.requests.push({ path, status: response.statusCode }));
    const route = this.routes.get(path);
    if (route) return route(response);
    if (!this.#upstream) return response.writeHead(404).end();
    const outgoing = forward(this.#upstream, { method, headers, path, agent: false }, (reply) => {
      reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    });
    request.pipe(outgoing).on("error", () => response.writeHead(502).end());
  }

  #upgrade(request, browser) {
    this.socketAttempts++;
    this.#track(browser);
    const open = () => {
      const server = this.#track(connect(this.#upstream.port, this.#upstream.hostname));
      const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}\r\n`);
      server.write(`GET ${request.url} HTTP/1.1\r\n${headers.join("")}\r\n`);
      server.on("error", () => browser.destroy());
      browser.pipe(server).pipe(browser);
      this.forwarded = 0;
      browser.on("data", () => this.forwarded++);
      const limit = this.breakAfter;
      this.breakAfter = undefined;
      server.on("data", () => {
        if (limit === undefined || server.bytesRead <= limit) return;
        server.destroy();
        browser.end();
      });
    };
    if (this.sockets === "refuse") browser.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    else if (this.sockets === "hold") this.#held.push(open);
    else open();
  }

  #track(socket) {
    this.#tunnels.add(socket);
    return socket.on("error", () => {}).on("close", () => this.#tunnels.delete(socket));
  }
}
