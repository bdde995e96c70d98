import { isRunOf } from "../client/actions.ts";
import type { ActionError, Chat, ChatState, Conversation, Message, Run } from "../client/index.ts";
import { pause } from "../client/time.ts";
import { wasLeftBehind } from "./status.ts";
import { proseOf } from "./values.ts";
import type { Words } from "./words.ts";

/** How long an accepted action counts as at work before its run shows. A back end without runs shows none. */
const RUN_DELAY_MS = 2000;
/** A run ends a moment after its last message, and an action in that moment would be refused. */
const ENDING_DELAY_MS = 1500;

export type SendEvent = "chatfold-send" | "chatfold-retry";

export interface ControlsHost {
  words(): Words;
  /** Whether the user may act at all. */
  isEnabled(): boolean;
  /** Raises an event, and tells whether the page let it pass. */
  emit(type: SendEvent, text: string, forkThreadTs: string | null): boolean;
  /** Called before a control disappears, which would drop the focus. */
  moveFocus(): void;
  /** Called when an action has been taken that adds to the chat. */
  followChat(): void;
  edited(id: string, text: string, before: ChatState): void;
  requestUpdate(): void;
}

/** What the panel's buttons do: raise the event, post the action, and say why if it is refused. */
export class Controls {
  readonly chat: Chat;
  readonly conversation: Conversation;
  /** Why the last action other than a send failed. It lasts until the next. */
  notice = "";
  readonly #host: ControlsHost;
  #posting = false;
  /** An action that was just accepted, and the run that the chat had before it. */
  #accepted: { readonly id: string; readonly earlierRun: string | undefined } | undefined;
  /** The run for which an answer was refused as out of date. */
  #outdatedRun: string | undefined;
  /** The message whose retry the page has just been told of. */
  #retried: Message | undefined;
  /** The messages before the user's first, which answer nothing. */
  #greetings: { of: readonly Message[]; messages: ReadonlySet<Message> } | undefined;

  constructor(chat: Chat, conversation: Conversation, host: ControlsHost) {
    this.chat = chat;
    this.conversation = conversation;
    this.#host = host;
  }

  get words(): Words {
    return this.#host.words();
  }

  /** Without an `action`, the panel only raises the events for sending and retrying. */
  get canPost(): boolean {
    return this.#host.isEnabled() && Boolean(this.conversation.action);
  }

  /** Whether an action of this panel is on its way to becoming a run. */
  get isStarting(): boolean {
    if (this.#posting || !this.#accepted) return this.#posting;
    const { run } = this.chat.state;
    // Any newer run ends the wait: this action's may be over, and followed by another tab's.
    return run?.id === this.#accepted.earlierRun && !isRunOf(run, this.#accepted.id);
  }

  get isWorking(): boolean {
    return this.isStarting || this.chat.state.run?.state === "running";
  }

  /**
   * The run whose interrupts must be answered before a message is sent. Not one that the chat has left behind, as
   * when the application went on outside any run: nothing could then be answered or sent.
   */
  get blockingRun(): Run | undefined {
    const { run, cursor } = this.chat.state;
    if (!this.canPost || run?.state !== "waiting" || this.conversation.state.leaf) return undefined;
    return run.id === this.#outdatedRun || wasLeftBehind(run, cursor) ? undefined : run;
  }

  /** Raises the event that comes before a post, and tells whether to go on. */
  emitBeforePost(type: SendEvent, text: string, forkThreadTs: string | null): boolean {
    if (!this.#host.emit(type, text, forkThreadTs)) return false;
    if (!this.canPost) {
      this.conversation.showLatest();
      this.#host.followChat();
    }
    return true;
  }

  /** Posts an action that starts a run, and resolves to its id. */
  async start(post: () => Promise<string>): Promise<string> {
    this.#posting = true;
    this.#setNotice("");
    const earlierRun = this.chat.state.run?.id;
    try {
      const id = await post();
      this.#host.followChat();
      this.#accepted = { id, earlierRun };
      setTimeout(() => {
        if (this.#accepted?.id === id) this.#accepted = undefined;
        this.#host.requestUpdate();
      }, RUN_DELAY_MS);
      return id;
    } finally {
      this.#posting = false;
      this.#host.requestUpdate();
    }
  }

  retryOf(message: Message, previous: Message | undefined): ((event?: UIEvent) => void) | undefined {
    if (!this.#canResend(message, previous) && !this.#canRegenerate(message)) return undefined;
    return (event) => {
      this.#host.moveFocus();
      // A quick agent has answered by the second click of a double click.
      if ((event?.detail ?? 0) > 1 || this.isStarting || this.#retried === message) return;
      const { messages } = this.conversation.state;
      const question = messages.slice(0, messages.indexOf(message) + 1).findLast(isUser) ?? message;
      if (!this.emitBeforePost("chatfold-retry", proseOf(question.content) ?? "", question.parent_ts ?? null))
        return;
      if (this.canPost) void this.#tryStart(() => this.conversation.retry(message));
      else this.#ignoreRepeats(message);
    };
  }

  editOf(message: Message, previous: Message | undefined): ((text: string) => Promise<boolean>) | undefined {
    if (!this.canPost || !this.#canResend(message, previous)) return undefined;
    return async (text) => {
      if (this.isStarting || !this.emitBeforePost("chatfold-retry", text, message.parent_ts ?? null))
        return false;
      const before = this.chat.state;
      const id = await this.#tryStart(() => this.conversation.edit(message, text));
      if (!id) return false;
      this.#host.edited(id, text, before);
      this.#host.moveFocus();
      return true;
    };
  }

  /** Resolves to whether the answer was accepted. */
  async answer(run: string, interrupt: string, value: unknown): Promise<boolean> {
    if (this.isStarting) return false;
    this.#host.moveFocus();
    try {
      await this.start(() => this.conversation.answer(run, { [interrupt]: value }));
      return true;
    } catch (error) {
      if ((error as ActionError).status === 409) {
        this.#outdatedRun = run;
        this.#setNotice(this.words.outOfDate);
      } else {
        this.#report(error);
      }
      return false;
    }
  }

  resume(run: string): void {
    this.#host.moveFocus();
    if (!this.isStarting) void this.#tryStart(() => this.conversation.resume(run));
  }

  /** Resolves to whether the feedback was accepted. */
  async rate(message: Message, score: 1 | -1 | 0, comment: string): Promise<boolean> {
    this.#setNotice("");
    const posting = this.conversation.rate(message, score, comment || undefined);
    return Boolean(await posting.catch((error) => this.#report(error)));
  }

  stop(): void {
    this.#host.moveFocus();
    this.#setNotice("");
    this.conversation.stop().catch((error) => this.#report(error));
  }

  /** Resolves to undefined after a refusal, which becomes the notice. */
  #tryStart(post: () => Promise<string>): Promise<string | undefined> {
    return this.start(() => this.#runEnding().then(post)).catch((error) => void this.#report(error));
  }

  async #runEnding(): Promise<void> {
    if (this.chat.state.run?.state !== "running") return;
    const ended = new AbortController();
    const unsubscribe = this.chat.subscribe(({ run }) => {
      if (run?.state !== "running") ended.abort();
    });
    await pause(ENDING_DELAY_MS, ended.signal);
    unsubscribe();
  }

  /** A retry forks before the message's checkpoint, so it suits only that checkpoint's first message. */
  #canResend(message: Message, previous: Message | undefined): boolean {
    if (!this.#host.isEnabled() || !isUser(message) || previous?.thread_ts === message.thread_ts)
      return false;
    return Boolean(this.canPost ? message.message_id : proseOf(message.content) && message.parent_ts);
  }

  #canRegenerate(message: Message): boolean {
    if (!this.canPost || message.message_type !== "agent" || !message.message_id) return false;
    const { messages } = this.conversation.state;
    if (this.#greetings?.of !== messages) {
      const first = messages.findIndex(isUser);
      this.#greetings = { of: messages, messages: new Set(first < 0 ? messages : messages.slice(0, first)) };
    }
    return !this.#greetings.messages.has(message);
  }

  /** The page gives no sign that it has taken an event. */
  #ignoreRepeats(message: Message): void {
    this.#retried = message;
    setTimeout(() => {
      if (this.#retried === message) this.#retried = undefined;
    }, RUN_DELAY_MS / 2);
  }

  #report(error: unknown): void {
    this.#setNotice(this.words.notDone(reasonOf(error as ActionError, this.words)));
  }

  #setNotice(notice: string): void {
    this.notice = notice;
    this.#host.requestUpdate();
  }
}

export function reasonOf({ message, status }: ActionError, words: Words): string {
  return (
    message.replace(/^[a-z]/, (letter) => letter.toUpperCase()) ||
    (status ? words.refusedWith(status) : words.noReply)
  );
}

function isUser(message: Message): boolean {
  return message.message_type === "user";
}
