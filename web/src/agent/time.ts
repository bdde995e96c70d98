/** Timers take no longer delay. */
export const LONGEST_DELAY_MS = 2 ** 31 - 1;

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Lets I/O run. A timer waits a millisecond, so it is only for runtimes in which `setImmediate` is missing or throws. */
export function nextTask(): Promise<void> {
  return new Promise<void>((resolve) => globalThis.setImmediate(resolve)).catch(() => sleep(0));
}
