import type { Chat } from "./chat.ts";
import { equalJSON } from "./json.ts";
import { reuseEqual, startsWith } from "./reuse.ts";
import { pause, retryDelay } from "./time.ts";
import type { Attempts, ChatState, Fork, Message } from "./types.ts";

/** An attempt other than the latest, with all of its messages. */
export interface EarlierAttempt extends Attempts {
  readonly messages: readonly Message[];
}

/** Knows the forks of the latest chain, and chooses between that chain and an earlier attempt. */
export class AttemptChooser {
  latestForks: readonly Fork[] = [];
  /** The attempt on show, unless that is the latest. */
  earlier: EarlierAttempt | undefined;
  /** Whether that stays on show when the chat forks elsewhere. */
  keepsEarlier = false;
  readonly #chat: Chat;
  readonly #changed: () => void;
  readonly #signal: AbortSignal;
  #previous: ChatState | undefined;
  /** A fork shows first as a rewind, and counts as an attempt only once it has a message. */
  #awaitsMessage = false;
  #forksAreStale = false;
  #loadingForks = false;
  /** Counts the choices, so that a slow reply does not override a later one. */
  #choice = 0;

  constructor(chat: Chat, changed: () => void, signal: AbortSignal) {
    this.#chat = chat;
    this.#changed = changed;
    this.#signal = signal;
  }

  /** Takes in the chat's state. The forks are fetched only when they may have changed, not for each message. */
  follow(state: ChatState): void {
    const previous = this.#previous;
    this.#previous = state;
    if (state.error || state.epoch !== previous?.epoch) this.leave();
    if (!isConnected(state)) return;

    const changed = state.messages !== previous?.messages;
    const rewritten = changed && !startsWith(state.messages, previous?.messages ?? []);
    const cuts = ({ stats }: ChatState) => stats.rewinds + stats.resets;
    const rewound = state.connection === "polling" ? rewritten : previous && cuts(state) !== cuts(previous);
    if (rewound && !this.keepsEarlier) this.leave();

    const added = changed ? state.messages.slice(previous?.messages.length) : [];
    const mayHaveForked =
      rewound ||
      rewritten ||
      !previous ||
      !isConnected(previous) ||
      (changed && this.#awaitsMessage) ||
      added.some((message) => message.alternative_count) ||
      (previous.run?.state === "running" && state.run?.state !== "running");
    if (changed || rewound) this.#awaitsMessage = Boolean(rewound);
    if (mayHaveForked) void this.#loadForks();
    if (mayHaveForked && this.keepsEarlier) this.#refreshEarlier();
  }

  /** Its forks may have gained an attempt, or the latest chain may now go on from it. */
  #refreshEarlier(): void {
    if (this.earlier?.leaf) this.choose(this.earlier.leaf).then(this.#changed, () => {});
  }

  /** Shows the attempt that ends at `leaf`. Resolves to false if another choice has overtaken this one. */
  async choose(leaf: string): Promise<boolean> {
    const choice = ++this.#choice;
    let earlier: EarlierAttempt | undefined;
    if (leaf !== this.#chat.state.cursor?.thread_ts) {
      const [attempts, fetched] = await Promise.all([this.#chat.attempts(leaf), this.#chat.messagesAt(leaf)]);
      const latest = this.#chat.state.messages;
      const last = fetched.at(-1);
      // The latest chain may have grown past `leaf` since the forks were fetched.
      const isLatest = last && latest[fetched.length - 1]?.thread_ts === last.thread_ts;
      earlier = isLatest ? undefined : { ...attempts, leaf, messages: reuseEqual(fetched, latest) };
    }
    if (choice !== this.#choice) return false;
    this.earlier = earlier;
    return true;
  }

  /** Goes back to the latest chain. */
  leave(): void {
    this.#choice++;
    this.earlier = undefined;
  }

  /** Has one request under way at most, and asks again if the chat changed meanwhile. */
  async #loadForks(): Promise<void> {
    this.#forksAreStale = true;
    if (this.#loadingForks) return;
    this.#loadingForks = true;
    let failures = 0;
    while (this.#forksAreStale && !this.#signal.aborted && isConnected(this.#chat.state)) {
      this.#forksAreStale = false;
      try {
        const { forks } = await this.#chat.attempts();
        if (!equalJSON(forks, this.latestForks)) this.latestForks = forks;
        this.#changed();
      } catch {
        this.#forksAreStale = true;
        await pause(retryDelay(failures++), this.#signal);
      }
    }
    this.#loadingForks = false;
  }
}

function isConnected({ connection }: ChatState): boolean {
  return connection === "live" || connection === "polling";
}
