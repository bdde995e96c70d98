import { ActionPoster, type ActionTarget, type Attachment } from "./actions.ts";
import { AttemptChooser } from "./attempt-chooser.ts";
import type { Chat } from "./chat.ts";
import { NO_DRAFTS } from "./drafts.ts";
import { equalJSON } from "./json.ts";
import { Listeners } from "./listeners.ts";
import { withOpenCalls } from "./open-calls.ts";
import type { Draft, Fork, Message } from "./types.ts";

/** What a user looks at: the latest chain, or an earlier attempt. Immutable, and replaced on each change. */
export interface ConversationState {
  readonly messages: readonly Message[];
  /** Empty on an earlier attempt. */
  readonly drafts: readonly Draft[];
  /** The `status` channel at the end of `messages`. */
  readonly status: unknown;
  /** The last checkpoint of the earlier attempt on show, or null on the latest chain. */
  readonly leaf: string | null;
  readonly forks: readonly Fork[];
}

/**
 * All that a user can do in a chat, without a view: go through its attempts, and post actions to the
 * application. An action resolves to its id once it is accepted, and otherwise rejects with an ActionError.
 */
export class Conversation {
  /** Where actions go. It may be changed at any time. */
  action: ActionTarget | undefined;
  readonly #chat: Chat;
  readonly #poster: ActionPoster;
  readonly #chooser: AttemptChooser;
  readonly #listeners = new Listeners<ConversationState>();
  readonly #lifetime = new AbortController();
  #state: ConversationState;
  /** Keeps its identity while it says the same. */
  #lostDrafts = NO_DRAFTS;
  /** The latest feedback, for the next to wait for, or the two might be done in the wrong order. */
  #rating: Promise<string> | undefined;

  /** It lasts until `chat` closes. */
  constructor(chat: Chat, { action }: { action?: ActionTarget } = {}) {
    this.action = action;
    this.#chat = chat;
    this.#poster = new ActionPoster(chat, () => this.action);
    this.#chooser = new AttemptChooser(chat, () => this.#update(), this.#lifetime.signal);
    this.#state = this.#compute();
    this.#chooser.follow(chat.state);
    chat.subscribe((state) => {
      if (state.connection === "closed") this.#lifetime.abort();
      this.#chooser.follow(state);
      this.#update();
    });
  }

  get state(): ConversationState {
    return this.#state;
  }

  /** A new fork, as by another tab, ends the look at an earlier attempt. Set this while the user writes under one. */
  get keepsAttempt(): boolean {
    return this.#chooser.keepsEarlier;
  }

  set keepsAttempt(keeps: boolean) {
    this.#chooser.keepsEarlier = keeps;
  }

  /** Calls `listener` after each change, until the returned function is called. */
  subscribe(listener: (state: ConversationState) => void): () => void {
    return this.#listeners.add(listener);
  }

  /** The fork whose arrows belong on the message at this position: the first of its checkpoint. */
  forkAt(position: number): Fork | undefined {
    const { messages, forks } = this.#state;
    const threadTs = messages[position]?.thread_ts;
    if (messages[position - 1]?.thread_ts === threadTs) return undefined;
    return forks.find((fork) => fork.thread_ts === threadTs);
  }

  /** Shows the attempt that ends at `leaf`, one of a fork's `leaves`. Rejects if it cannot be fetched. */
  async showAttempt(leaf: string): Promise<void> {
    if (await this.#chooser.choose(leaf)) this.#update();
  }

  showLatest(): void {
    this.#chooser.leave();
    this.#update();
  }

  /** Sends a message after those on show. */
  send(text: string, attachments: readonly Attachment[] = []): Promise<string> {
    return this.#poster.post({
      type: "send",
      text,
      ...(attachments.length > 0 && { attachments }),
      ...(this.#state.leaf && { from: this.#state.leaf }),
    });
  }

  /** Sends a user's message again, or regenerates an answer. */
  retry({ thread_ts, message_id }: Message): Promise<string> {
    return this.#poster.post({ type: "retry", thread_ts, message_id });
  }

  edit({ thread_ts, message_id }: Message, text: string): Promise<string> {
    return this.#poster.post({ type: "edit", thread_ts, message_id, text });
  }

  /** Goes on after the failed or lost run that has this id. */
  resume(run: string): Promise<string> {
    return this.#poster.post({ type: "retry", run });
  }

  /** Answers interrupts, by their ids. `run` is the id of the run that the user saw, which must still wait. */
  answer(run: string, answers: Readonly<Record<string, unknown>>): Promise<string> {
    return this.#poster.post({ type: "answer", run, answers });
  }

  /** Gives an answer a score and a comment, in place of those that it has. A score of 0 takes both back. */
  rate({ thread_ts, message_id }: Message, score: 1 | -1 | 0, comment?: string): Promise<string> {
    const post = () => this.#poster.post({ type: "feedback", thread_ts, message_id, score, comment });
    this.#rating = this.#rating?.then(post, post) ?? post();
    return this.#rating;
  }

  stop(): Promise<string> {
    const { run } = this.#chat.state;
    return this.#poster.post({ type: "stop", ...(run?.state === "running" && { run: run.id }) });
  }

  #compute(): ConversationState {
    const { earlier, latestForks } = this.#chooser;
    if (earlier) {
      const { messages, status, leaf, forks } = earlier;
      return { messages, drafts: NO_DRAFTS, status, leaf, forks };
    }
    const { messages, channelValues } = this.#chat.state;
    return { messages, drafts: this.#drafts(), status: channelValues.status, leaf: null, forks: latestForks };
  }

  #drafts(): readonly Draft[] {
    const { messages, drafts, run } = this.#chat.state;
    if (run?.state !== "lost") return drafts;
    const lost = withOpenCalls(drafts, messages);
    if (!equalJSON(lost, this.#lostDrafts)) this.#lostDrafts = lost;
    return this.#lostDrafts;
  }

  #update(): void {
    const state = this.#compute();
    const keys = Object.keys(state) as (keyof ConversationState)[];
    if (keys.every((key) => state[key] === this.#state[key])) return;
    this.#state = state;
    this.#listeners.notify(state);
  }
}
