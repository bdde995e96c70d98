import { ActionError, isRunOf } from "../client/actions.ts";
import type { ChatState, Message } from "../client/index.ts";
import { isForgotten, loadUnsent, saveUnsent, unsentMark } from "../client/unsent.ts";
import { type Controls, reasonOf } from "./controls.ts";
import { needsApproval } from "./status.ts";
import { UnsentFields } from "./unsent-fields.ts";
import { toAttachment, whyRefused } from "./uploads.ts";
import { stringOf } from "./values.ts";
import type { Words } from "./words.ts";
import { WritingPlace } from "./writing-place.ts";

/** A message that was posted, and has not yet appeared in the chat. */
interface Posted {
  /** The action's id, which is also its run's. */
  readonly id: string;
  readonly text: string;
  readonly files: readonly File[];
  /** The names of its files, which outlast a reload. */
  readonly fileNames?: string;
  /** The checkpoint of the newest user message before it. */
  readonly after: string | undefined;
  /** "unconfirmed" got no acceptance, and "returned" lost its run. Unless it is accepted, the text is in the composer. */
  readonly stage: "posting" | "unconfirmed" | "accepted" | "returned";
}

/** A message that waits for the agent to finish. */
interface Queued {
  /** The attempt that it is to continue. */
  readonly leaf: string | null;
  /** Whether the chat has a run. A new connection learns of that a moment after its messages. */
  readonly hasRun: boolean;
}

/** What outlasts a reload. Of files, only their names do. */
interface Unsent {
  readonly text: string;
  readonly posted: Posted | undefined;
  readonly fileNames: string;
  readonly leaf: string | null;
  readonly queued: Queued | undefined;
  readonly fields: UnsentFields["state"] | undefined;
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
  readonly fields = new UnsentFields(() => this.#typed());
  readonly #place = new WritingPlace();
  #wasWriting = false;
  /** The names of the files that a reload took, until the user has moved on from the notice. */
  #lostFiles = "";
  #queued: Queued | undefined;
  #posted: Posted | undefined;
  /** The server and the workflow under which the text is stored, if it is. */
  storedAs: readonly string[] | undefined;
  /** Undefined until the stored text has been read. */
  #stored: Partial<Unsent> | undefined;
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
    if (this.#queued || (this.notice && !text)) this.#unqueue("");
    this.#typed();
  }

  /** An undefined `accept` allows no file. */
  attach(files: Iterable<File>, accept: string | undefined, words: Words): void {
    const reasons = new Set<string>();
    for (const file of files) {
      const reason = accept === undefined ? words.noFiles : whyRefused(file, this.files, accept, words);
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
    if (this.#place.isReturning) return this.#unqueue(words.notSent(words.noReply));
    if (controls.isWorking) {
      this.#unqueue(words.queued);
      this.#queued = { leaf, hasRun: chat.state.run !== null };
      return;
    }
    if (blockingRun) return this.#unqueue(needsApproval(blockingRun) ? words.decideFirst : words.answerFirst);
    this.#unqueue("");
    if (!controls.emitBeforePost("chatfold-send", text, leaf)) return;
    if (!controls.canPost) return this.#remove({ text, files });

    const after = lastUserMessage(chat.state)?.thread_ts;
    const message = { text, files, fileNames: namesOf(files), after };
    this.#posted = { ...message, id: "", stage: "posting" };
    this.posting = true;
    try {
      const attachments = await Promise.all(files.map(toAttachment));
      const id = await controls.start(() => conversation.send(text, attachments));
      this.#posted = { ...message, id, stage: "accepted" };
      this.#remove({ text, files });
    } catch (error) {
      const wasPosted = error instanceof ActionError;
      if (wasPosted) this.#posted = { ...message, id: error.id, stage: "unconfirmed" };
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
    if (!this.#stored) this.#restore(words);
    this.fields.followEpoch(state.epoch);
    if (this.#posted && state.source === "live") this.#followPosted(this.#posted, state, words);
    const isWriting = this.#isWriting;
    this.#wasWriting = isWriting;
    conversation.keepsAttempt = isWriting && !this.posting;
    this.#place.follow(conversation, state, {
      isWriting,
      returned: (isShown) => (isShown ? this.#changed() : this.#unqueue(words.attemptLost)),
    });
    this.#store();
    if (state.source !== "live" || this.#place.isReturning) return;
    const askedToDecide = this.notice === words.decideFirst || this.notice === words.answerFirst;
    if (askedToDecide && !controls.blockingRun) this.#unqueue(words.notSent(""));
    if (!this.#queued || controls.isWorking || (this.#queued.hasRun && !state.run)) return;

    const broke = state.run?.state === "failed" || state.run?.state === "lost";
    if (broke || this.#queued.leaf !== conversation.state.leaf) this.#unqueue(words.notSent(""));
    else void this.submit(controls);
  }

  get #isWriting(): boolean {
    return this.text !== "" || this.files.length > 0 || !this.fields.isEmpty;
  }

  /** A key draws the panel again only if it begins or ends the writing. */
  #typed(): void {
    this.#store();
    if (this.#isWriting !== this.#wasWriting) this.#changed();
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
      const lost = posted.files.length === 0 && posted.fileNames;
      this.#unqueue(words.notSent(lost ? words.filesLost(lost) : ""));
    }
  }

  #restore(words: Words): void {
    const { mark, ...stored } = (this.storedAs && loadUnsent(this.storedAs)) ?? {};
    const { text, posted, fileNames, leaf = null, queued, fields } = stored as Partial<Unsent>;
    this.#mark = mark;
    this.#stored = stored;
    // Text that was typed before the chat loaded has joined the message, which must then be sent anew.
    const staysQueued = queued && !fileNames && !this.text && !isRestoredTab();
    this.#putBack(stringOf(text));
    this.#posted ??= posted && { ...posted, files: [] };
    this.#place.leaf = leaf;
    this.fields.restore(fields);
    this.#lostFiles = stringOf(fileNames);
    const lost = fileNames ? words.filesLost(fileNames) : "";
    if (staysQueued) this.#queued = queued;
    if (queued || lost) this.notice = staysQueued ? words.queued : queued ? words.notSent(lost) : lost;
  }

  #store(): void {
    const { storedAs, fields } = this;
    const stored = this.#stored;
    const unsent: Unsent = {
      text: this.text,
      posted: this.#posted,
      fileNames: namesOf(this.files) || this.#lostFiles,
      leaf: this.#place.leaf,
      queued: this.#queued,
      fields: fields.isEmpty ? undefined : fields.state,
    };
    const names = Object.keys(unsent) as (keyof Unsent)[];
    if (!storedAs || !stored || names.every((name) => unsent[name] === stored[name])) return;
    this.#stored = unsent;
    const hasContent = names.some((name) => unsent[name]);
    if (hasContent) this.#mark ??= unsentMark(storedAs);
    saveUnsent(storedAs, hasContent && !this.isForgotten ? { ...unsent, mark: this.#mark } : undefined);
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
    this.#lostFiles = "";
    this.notice = notice;
    this.#changed();
  }
}

function namesOf(files: readonly File[]): string {
  return files.map(({ name }) => name).join(", ");
}

/** A duplicated or reopened tab gets a copy of the stored text, and the original may have sent that. */
function isRestoredTab(): boolean {
  const [navigation] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
  return navigation?.type === "back_forward";
}

function lastUserMessage({ messages }: ChatState): Message | undefined {
  return messages.findLast((message) => message.message_type === "user");
}
