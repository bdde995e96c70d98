import type { Message } from "../client/index.ts";
import type { UnsentFields } from "./unsent-fields.ts";
import type { Words } from "./words.ts";

/** The attempts at one point of a chat. */
export interface AttemptArrows {
  readonly shown: number;
  readonly count: number;
  show(attempt: number): void;
}

/** What feedback adds to an answer: in its line of controls, and below that. */
export interface FeedbackView {
  readonly buttons: unknown;
  readonly comment: unknown;
}

/** A tool call, as an embedder's view gets it. */
export interface ToolCall {
  readonly name: string;
  readonly args: unknown;
  readonly response: unknown;
  readonly status: string;
  /** While it runs: what it last said of itself, and the newest calls of its subagent. */
  readonly progress?: unknown;
  readonly steps?: unknown;
  readonly message: Message;
}

/** Views by tool name. One that returns nothing leaves the call to the panel. A string is shown as text. */
export type ToolViews = Readonly<Record<string, (call: ToolCall) => Node | string | null | undefined>>;

/** Views of the AI SDK's data parts, by their type less "data-", and of AG-UI's activities, by their type. */
export type DataViews = Readonly<
  Record<
    string,
    (part: { readonly name: string; readonly data: unknown }) => Node | string | null | undefined
  >
>;

/** What a transcript asks of the panel around it. An action that is undefined gets no button. */
export interface TranscriptHost {
  /** Holds the text of open edits. */
  readonly fields: UnsentFields;
  requestUpdate(): void;
  /** The same object until the embedder replaces the words. */
  words(): Words;
  toolViews(): ToolViews | undefined;
  attachment(id: string): Promise<Blob>;
  /** A redaction raises it, and may change an attachment's bytes under the same id. */
  epoch(): number;
  /** `position` is the message's index in the history. */
  attemptsAt(message: Message, position: number): AttemptArrows | undefined;
  /** Sends a user's message again, or regenerates an answer. */
  retryOf(message: Message, previous: Message | undefined): (() => void) | undefined;
  feedbackOn(message: Message, redraw: () => void): FeedbackView | undefined;
  /** The action resolves to whether the new text was taken. */
  editOf(message: Message, previous: Message | undefined): ((text: string) => Promise<boolean>) | undefined;
}
