const OPEN_TIMEOUT_MS = 8000;
/** The server pings every 25 s, so this is two missed pings. */
const SILENCE_TIMEOUT_MS = 60_000;

export interface SocketEnd {
  /** Undefined if this side hung up. */
  readonly code?: number;
  readonly reason?: string;
}

/** One websocket, which hangs up when it does not open or falls silent. */
export class Socket {
  readonly ended: Promise<SocketEnd>;
  /** Whether the server has sent anything. */
  hasReceived = false;
  readonly #socket: WebSocket;
  #end: (end: SocketEnd) => void = () => {};
  #deadline: ReturnType<typeof setTimeout> | undefined;

  constructor(url: string, onOpen: () => void, onText: (text: string) => void) {
    this.#socket = new WebSocket(url.replace(/^http/, "ws"));
    this.ended = new Promise((resolve) => {
      this.#end = resolve;
    });
    this.#expectWithin(OPEN_TIMEOUT_MS);
    this.#socket.onopen = () => {
      this.#expectWithin(SILENCE_TIMEOUT_MS);
      onOpen();
    };
    this.#socket.onmessage = ({ data }) => {
      this.hasReceived = true;
      this.#expectWithin(SILENCE_TIMEOUT_MS);
      onText(data);
    };
    this.#socket.onclose = ({ code, reason }) => this.close({ code, reason });
  }

  /** Does nothing unless the socket is open. */
  send(message: object): void {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  /** Ends at once: on a dead link the closing handshake would take another minute. */
  close(end: SocketEnd = {}): void {
    clearTimeout(this.#deadline);
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#end(end);
  }

  #expectWithin(ms: number): void {
    clearTimeout(this.#deadline);
    this.#deadline = setTimeout(() => this.close(), ms);
  }
}
