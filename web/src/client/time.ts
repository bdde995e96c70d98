/** Resolves after `ms`, or at once when `signal` aborts. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal.addEventListener("abort", wake);
  });
}

/** Waits for `work`, but at most `ms`. Tells whether it finished. */
export function finishesWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms, false);
    work.then(() => resolve(true), reject).finally(() => clearTimeout(timer));
  });
}

/** Lets the page paint and take input. A timer would do, but background tabs slow those to one a second. */
export function nextTask(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(null);
  });
}

const FIRST_RETRY_MS = 500;
const SLOWEST_RETRY_MS = 15_000;

/** Doubles with each failure. The random half keeps a restarted server's clients from returning together. */
export function retryDelay(failures: number, random = Math.random()): number {
  return (Math.min(SLOWEST_RETRY_MS, FIRST_RETRY_MS * 2 ** failures) * (1 + random)) / 2;
}

/** Waits before the next attempt to connect, but not once the browser says that its network is back. */
export async function backOff(failures: number, signal: AbortSignal): Promise<void> {
  const waiting = new AbortController();
  globalThis.addEventListener?.("online", () => waiting.abort(), { signal: waiting.signal });
  await pause(retryDelay(failures), AbortSignal.any([signal, waiting.signal]));
  waiting.abort();
}
