import type { ChatState, Conversation } from "../client/index.ts";

/** The earlier attempt under which the user is writing. It stays on show, and comes back after a reload or a redaction. */
export class WritingPlace {
  /** Null for the latest chain, and while nothing is written. */
  leaf: string | null = null;
  #isReturning = false;
  #isLoading = false;
  #seen: { conversation: Conversation; epoch: number } | undefined;

  /** Whether the attempt has yet to be shown again. Until then a message would go to another. */
  get isReturning(): boolean {
    return this.#isReturning;
  }

  /** `returned` is told whether the attempt could be shown again. */
  follow(
    conversation: Conversation,
    { epoch, source }: ChatState,
    { isWriting, returned }: { isWriting: boolean; returned(isShown: boolean): void },
  ): void {
    const wasReset = conversation !== this.#seen?.conversation || epoch !== this.#seen.epoch;
    const seen = wasReset ? { conversation, epoch } : this.#seen;
    this.#seen = seen;
    if (wasReset) {
      this.#isReturning = this.leaf !== null;
      this.#isLoading = false;
    }
    this.#isReturning &&= isWriting;
    if (!this.#isReturning) this.leaf = isWriting ? conversation.state.leaf : null;
    if (!this.#isReturning || !this.leaf || this.#isLoading || source !== "live") return;
    this.#isLoading = true;
    const end = (isShown: boolean) => () => {
      if (seen !== this.#seen) return;
      this.#isReturning = false;
      returned(isShown);
    };
    conversation.showAttempt(this.leaf).then(end(true), end(false));
  }
}
