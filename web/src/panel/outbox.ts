import { ActionError, isRunOf } from "../client/actions.ts";
import type { ChatState, Message } from "../client/index.ts";
import { isForgotten, loadUnsent, saveUnsent, unsentMark } from "../client/unsent.ts";
import { type Controls, reasonOf } from "./controls.ts";
import { needsApproval } from "./status.ts";
import { toAttachment, whyRefused } from "./uploads.ts";
import { stringOf } from "./values.ts";
import type { Words } from "./words.ts";

/** A message that was posted, and has not yet appeared in the chat. */
interface Posted {
  /** The action's id, which is also its run's. */
  readonly id: string;
  readonly text: string;
  readonly files: readonly File[];
  /** The checkpoint of the newest user message before it. */
  readonly after: string | undefined;
  /** "unconfirmed" got no acceptance, and "returned" lost its run. Unless it is accepted, the text is in the composer. */
  readonly stage: "posting" | "unconfirmed" | "accepted" | "returned";
}

/** What outlasts a reload. Files do not. */
interface Unsent {
  readonly text: string;
  readonly posted: Posted | undefined;
}

/**
 * What the user is writing in one chat. The text leaves only when the application has accepted it, and comes
 * back if its run ends without saving it. An outbox outlives its chat's connection, and its text a reload.
 */
export class Outbox {
  text = "";
  files: readonly File[] = [];
  /** Why the text is still here. It lasts until the next try. */
  notice = "";
  posting = false;
  /** Set while the message waits for the agent to finish, with the attempt that it is to continue. */
  #queued: { readonly leaf: string | null } | undefined;
  #posted: Posted | undefined;
  /** The server and the workflow under which the text is stored, if it is. */
  storedAs: readonly string[] | undefined;
  /** Undefined until the stored text has been read. */
  #stored: Unsent | undefined;
  /** What the text is stored with. Undefined until some is. */
  #mark: unknown;
  readonly #changed: () => void;

  constructor(changed: () => void) {
    this.#changed = changed;
  }

  get isQueued(): boolean {
    return this.#queued !== undefined;
  }

  /** Whether the user has signed out, in any tab, since they typed here. */
  get isForgotten(): boolean {
    return this.storedAs !== undefined && isForgotten(this.storedAs, this.#mark);
  }

  /** Typing takes a message out of the queue, or it would be sent in mid-word. */
  type(text: string): void {
    this.text = text;
    this.#store();
    if (this.#queued || (this.notice && !text)) this.#unqueue("");
  }

  attach(files: Iterable<File>, accept: string, words: Words): void {
    const reasons = new Set<string>();
    for (const file of files) {
      const reason = whyRefused(file, this.files, accept, words);
      if (reason) reasons.add(reason);
      else this.files = [...this.files, file];
    }
    this.#unqueue([...reasons].join(" "));
  }

  detach(file: File): void {
    this.files = this.files.filter((other) => other !== file);
    this.#unqueue("");
  }

  async submit(controls: Controls): Promise<void> {
    const { text, files } = this;
    const { words, conversation, chat, blockingRun } = controls;
    const { leaf } = conversation.state;
    if (this.posting || (!text.trim() && files.length === 0)) return;
    if (controls.isWorking) {
      this.#unqueue(words.queued);
      this.#queued = { leaf };
      return;
    }
    if (blockingRun) return this.#unqueue(needsApproval(blockingRun) ? words.decideFirst : words.answerFirst);
    this.#unqueue("");
    if (!controls.emitBeforePost("chatfold-send", text, leaf)) return;
    if (!controls.canPost) return this.#remove({ text, files });

    const after = lastUserMessage(chat.state)?.thread_ts;
    this.#posted = { id: "", text, files, after, stage: "posting" };
    this.posting = true;
    try {
      const attachments = await Promise.all(files.map(toAttachment));
      const id = await controls.start(() => conversation.send(text, attachments));
      this.#posted = { id, text, files, after, stage: "accepted" };
      this.#remove({ text, files });
    } catch (error) {
      const wasPosted = error instanceof ActionError;
      if (wasPosted) this.#posted = { id: error.id, text, files, after, stage: "unconfirmed" };
      this.#unqueue(words.notSent(wasPosted ? reasonOf(error, words) : words.fileUnreadable));
    } finally {
      this.posting = false;
    }
  }

  /** Keeps the text of an accepted edit, so that it too comes back if its run does not save it. */
  keepUntilSaved(id: string, text: string, before: ChatState): void {
    this.#posted = { id, text, files: [], after: lastUserMessage(before)?.thread_ts, stage: "accepted" };
  }

  /** Call it whenever the chat or its controls have changed. */
  follow(controls: Controls): void {
    const { chat, words, conversation } = controls;
    const { state } = chat;
    // Only a token that may see the chat may see what was typed in it.
    if (state.source === "none") return;
    if (!this.#stored) this.#restore();
    if (this.#posted && state.source === "live") this.#followPosted(this.#posted, state, words);
    this.#store();
    if (state.source !== "live") return;
    const askedToDecide = this.notice === words.decideFirst || this.notice === words.answerFirst;
    if (askedToDecide && !controls.blockingRun) this.#unqueue(words.notSent(""));
    if (!this.#queued || controls.isWorking) return;

    const broke = state.run?.state === "failed" || state.run?.state === "lost";
    if (broke || this.#queued.leaf !== conversation.state.leaf) this.#unqueue(words.notSent(""));
    else void this.submit(controls);
  }

  #followPosted(posted: Posted, state: ChatState, words: Words): void {
    const run = isRunOf(state.run, posted.id) ? state.run : null;
    if (posted.stage === "unconfirmed" && !run) return;
    const newest = lastUserMessage(state);
    if (newest?.thread_ts !== posted.after) {
      // It was only the reply that got lost, or Retry has brought a failed run's message into the chat after all.
      const isTwice =
        posted.stage === "unconfirmed" || (posted.stage !== "accepted" && newest?.content === posted.text);
      if (isTwice) this.#remove(posted);
      this.#posted = undefined;
    } else if (posted.stage === "accepted" && run && ["failed", "lost", "stopped"].includes(run.state)) {
      this.#posted = { ...posted, stage: "returned" };
      this.#putBack(posted.text);
      this.files = [...posted.files, ...this.files];
      this.#unqueue(words.notSent(""));
    }
  }

  #restore(): void {
    const { text, posted, mark } = (this.storedAs && loadUnsent(this.storedAs)) ?? {};
    this.#mark = mark;
    this.#putBack(stringOf(text));
    this.#stored = {
      text: stringOf(text),
      posted: posted ? { ...(posted as Posted), files: [] } : undefined,
    };
    this.#posted ??= this.#stored.posted;
  }

  #store(): void {
    const { text, storedAs } = this;
    const posted = this.#posted;
    if (!storedAs || !this.#stored || (text === this.#stored.text && posted === this.#stored.posted)) return;
    this.#stored = { text, posted };
    this.#mark ??= unsentMark(storedAs);
    const isKept = (text || posted) && !this.isForgotten;
    saveUnsent(storedAs, isKept ? { text, posted, mark: this.#mark } : undefined);
  }

  #putBack(text: string): void {
    this.text = [text, this.text].filter(Boolean).join("\n");
  }

  /** Takes a sent message out, and leaves what was typed after it. */
  #remove({ text, files }: Pick<Posted, "text" | "files">): void {
    if (this.text.startsWith(text)) this.text = this.text.slice(text.length).trimStart();
    this.files = this.files.filter((file) => !files.includes(file));
    this.#unqueue("");
  }

  #unqueue(notice: string): void {
    this.#queued = undefined;
    this.notice = notice;
    this.#changed();
  }
}

function lastUserMessage({ messages }: ChatState): Message | undefined {
  return messages.findLast((message) => message.message_type === "user");
}
