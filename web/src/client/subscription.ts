import type { Api } from "./api.ts";
import { type Credentials, renewalDelay } from "./credentials.ts";
import type { Replica } from "./replica.ts";
import { type Ending, Socket } from "./socket.ts";
import { nextTask, pause } from "./time.ts";

/** What this client asks of the server beyond the first protocol. */
const FEATURES = ["edits", "runs"];

export interface Outcome extends Ending {
  /** Whether the server sent anything. */
  readonly heard: boolean;
  /** How long the socket existed. */
  readonly lastedMs: number;
  /** Resolves when the replica has taken all that it will of this socket's messages. */
  readonly drained: Promise<void>;
}

/** Feeds `replica` from one socket, until that ends or `signal` aborts. */
export async function subscribe(api: Api, replica: Replica, signal: AbortSignal): Promise<Outcome> {
  const [token] = await Promise.all([api.credentials.current(), replica.found]);
  await replica.presentToken(token);
  signal.throwIfAborted();

  const started = Date.now();
  const receive = replica.receiver();
  const lifetime = new AbortController();
  let drained = Promise.resolve();
  let broken = false;

  const onOpen = () => {
    const { cursor, channels, folding } = replica;
    socket.send({ type: "subscribe", token, cursor, channels, features: FEATURES, ...folding.mode });
    folding.onChange = () => socket.send({ type: "fold", ...folding.mode });
    if (api.credentials.renewable) void renew(socket, api.credentials, token, lifetime.signal);
  };
  // Each turn takes all that has queued up. With one message a paint, a slow page would fall ever further behind.
  const queue: string[] = [];
  const onText = (text: string) => {
    queue.push(text);
    if (queue.length > 1) return;
    drained = drained
      .then(nextTask)
      .then(() => (broken ? undefined : receive(queue.splice(0))))
      .catch(() => {
        // The server now believes that we hold more than we do. Only a new subscription corrects that.
        broken = true;
        socket.close();
      });
  };
  let socket: Socket;
  try {
    socket = new Socket(`${api.url}/subscribe`, onOpen, onText);
  } catch {
    return { heard: false, lastedMs: 0, drained }; // The browser has no sockets, or forbids this one.
  }
  signal.addEventListener("abort", () => socket.close(), { signal: lifetime.signal });

  const ending = await socket.ended;
  lifetime.abort();
  return { ...ending, heard: socket.heard, lastedMs: Date.now() - started, drained };
}

/** Sends the socket a fresh token before each one expires. */
export async function renew(
  socket: Socket,
  credentials: Credentials,
  first: string,
  signal: AbortSignal,
): Promise<void> {
  let token = first;
  for (let delay = renewalDelay(token); delay !== undefined; delay = renewalDelay(token)) {
    await pause(delay, signal);
    if (signal.aborted) return;
    credentials.discard();
    // If the source fails, the old token has time left for another try.
    const fresh = await credentials.current().catch(() => token);
    if (fresh !== token) socket.send({ type: "token", token: fresh });
    token = fresh;
  }
}
