// The calls of a run's models that have drafts, from their start until a checkpoint has saved what they said.
import type { BaseMessage } from "@langchain/core/messages";
import type { Drafts } from "../../agent/drafts.ts";
import type { DraftUpdate } from "../../agent/turns.ts";
import type { Told } from "../messages.ts";

/** What is needed of the task that makes a call. */
interface Caller {
  open: boolean;
  messages: Told[];
  topStep: number;
}

interface Call {
  task: Caller;
  /** It was given the chat's messages, and not a prompt made for it, as a title's call mostly is. */
  isGivenChat: boolean;
  hasThrown?: boolean;
  message?: BaseMessage;
  /** What its node made of that. */
  written?: Told;
}

export class ModelCalls {
  readonly #drafts: Drafts;
  /** By the id of their runs, which is their drafts' key too. */
  readonly #calls = new Map<string, Call>();

  constructor(drafts: Drafts) {
    this.#drafts = drafts;
  }

  get(key: string): Call | undefined {
    return this.#calls.get(key);
  }

  begin(key: string, call: Call): void {
    this.#calls.set(key, call);
  }

  draftOf(id: string): string | undefined {
    return [...this.#calls].find(([, { written }]) => written?.id === id)?.[0];
  }

  /** The answers that are being generated. One that has ended counts only when its node has written it. */
  unfinishedAnswers(): DraftUpdate[] {
    const calls = [...this.#calls].filter(([, { message, task }]) => !message && task.open);
    const answers = calls.filter(([, { isGivenChat }]) => isGivenChat);
    return (answers.length > 0 ? answers : calls).map(([key]) => this.#drafts.whole(key));
  }

  /** The draft of a call that threw stays until another takes over, or its step ends. */
  dropThrown(task: Caller): void {
    for (const [key, call] of this.#calls) if (call.task === task && call.hasThrown) this.#drop(key);
  }

  /** A node may wrap its model's answer in a message of its own, which is then known by its text. */
  taskEnded(task: Caller): void {
    for (const [key, call] of this.#calls) {
      if (call.task !== task) continue;
      const { id, text } = call.message ?? {};
      call.written =
        task.messages.find((told) => told.id === id) ??
        task.messages.find(({ message, draft }) => !draft && text && message.text === text);
      if (call.written) call.written.draft = key;
      else this.#drop(key);
    }
  }

  /** Drops the drafts of what a checkpoint has saved, but for those whose entries are held back. */
  stepStored(step: number, held: string[]): void {
    for (const [key, { task }] of this.#calls)
      if (task.topStep <= step && !held.includes(key)) this.#drop(key);
  }

  #drop(key: string): void {
    this.#calls.delete(key);
    this.#drafts.drop(key);
  }
}
