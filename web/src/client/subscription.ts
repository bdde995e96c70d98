import type { Api } from "./api.ts";
import { type Credentials, renewalDelay } from "./credentials.ts";
import type { Replica } from "./replica.ts";
import { Socket, type SocketEnd } from "./socket.ts";
import { nextTask, pause } from "./time.ts";

/** What this client asks the server to send. */
const FEATURES = ["edits", "runs"];

export interface SubscriptionEnd extends SocketEnd {
  /** Whether the server sent anything. */
  readonly hasReceived: boolean;
  /** Resolves when the replica has taken all that it will of this socket's messages. */
  readonly drained: Promise<void>;
}

/** Feeds `replica` from one socket, until that ends or `signal` aborts. */
export async function subscribe(api: Api, replica: Replica, signal: AbortSignal): Promise<SubscriptionEnd> {
  const [token] = await Promise.all([api.credentials.current(), replica.found]);
  await replica.presentToken(token);
  signal.throwIfAborted();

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
    return { hasReceived: false, drained }; // The browser has no sockets, or forbids this one.
  }
  signal.addEventListener("abort", () => socket.close(), { signal: lifetime.signal });

  const end = await socket.ended;
  lifetime.abort();
  return { ...end, hasReceived: socket.hasReceived, drained };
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
