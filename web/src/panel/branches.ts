import type { Branch, Chat, Message } from "../client/index.ts";
import type { Attempts } from "./host.ts";

/** A look at another branch. */
interface Detour {
  /** The checkpoint on the latest chain that the branch stands in for. */
  readonly threadTs: string;
  readonly branch: Branch;
  readonly index: number;
  readonly count: number;
}

/** Chooses between the latest chain and another branch. */
export class Branches {
  /** Whether the last branch that was asked for did not load. */
  failed = false;
  readonly #chat: Chat;
  readonly #switched: (position: number | undefined) => void;
  #detour: Detour | undefined;
  /** The position of the branch's first message, and of the one that carries its arrows. */
  #start = Number.POSITIVE_INFINITY;
  #arrows = -1;
  #requests = 0;

  /** `switched` gets the position where the attempts part, or nothing after a failure. */
  constructor(chat: Chat, switched: (position: number | undefined) => void) {
    this.#chat = chat;
    this.#switched = switched;
  }

  /** The checkpoint that a new message continues from, or null on the latest chain. */
  get forkThreadTs(): string | null {
    return this.#detour?.branch.fork_thread_ts ?? null;
  }

  /** The messages to show. A detour ends when its starting point leaves the latest chain. */
  apply(latest: readonly Message[]): readonly Message[] {
    const detour = this.#detour;
    const start = detour ? latest.findIndex((message) => message.thread_ts === detour.threadTs) : -1;
    if (!detour || start < 0) {
      this.#detour = undefined;
      this.#start = Number.POSITIVE_INFINITY;
      return latest;
    }
    const { messages } = detour.branch;
    this.#start = start;
    this.#arrows = start + messages.findIndex((message) => message.message_type === "user");
    return [...latest.slice(0, start), ...messages];
  }

  attemptsAt(message: Message, position: number): Attempts | undefined {
    if (this.#detour && position >= this.#start) {
      // The server lists branches only along the latest chain, so forks inside a branch get no arrows.
      const { threadTs, index, count } = this.#detour;
      return position === this.#arrows ? this.#attempts(threadTs, index, count) : undefined;
    }
    const others = message.message_type === "user" ? message.alternative_count : 0;
    return others ? this.#attempts(message.thread_ts, others, others + 1) : undefined;
  }

  leave(): void {
    this.#requests++;
    this.#detour = undefined;
    this.failed = false;
  }

  #attempts(threadTs: string, shown: number, count: number): Attempts {
    return { shown, count, show: (attempt) => void this.#show(threadTs, attempt, count) };
  }

  async #show(threadTs: string, index: number, count: number): Promise<void> {
    const request = ++this.#requests;
    const branches = index === count - 1 ? [] : await this.#chat.branches(threadTs).catch(() => undefined);
    if (request !== this.#requests) return;
    this.failed = !branches;
    if (!branches) return this.#switched(undefined);
    const branch = branches[index];
    this.#detour = branch && { threadTs, branch, index, count: branches.length + 1 };
    this.#switched(this.#chat.state.messages.findIndex((message) => message.thread_ts === threadTs));
  }
}
