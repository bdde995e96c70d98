import { fromThreadMessageLike, type MessageStatus, type ThreadMessage } from "@assistant-ui/react";
import { feedbackOn } from "../client/feedback.ts";
import type { Draft, Feedback, Fork, Message, Run } from "../client/index.ts";
import { PANEL_WORDS } from "../panel/panel-words.ts";
import { dateOf } from "../panel/values.ts";
import { attachmentsOf } from "./attachments.ts";
import { assistantContent, userContent } from "./parts.ts";

/** One assistant-ui message: a user's entry, or all that the agent does until the user speaks or attempts part. */
export interface Turn {
  readonly role: "user" | "assistant";
  /** Of its first entry in the history. */
  readonly position: number;
  readonly entries: Message[];
  readonly fork?: Fork;
}

const COMPLETE: MessageStatus = { type: "complete", reason: "stop" };

/** By place, so that a draft and the message that follows it are one message. */
export function idOf({ role, position, fork }: Turn, attempt = fork?.index ?? 0): string {
  return `${role} ${position} ${attempt}`;
}

export function turnsOf(messages: readonly Message[], forks: readonly Fork[]): Turn[] {
  const forksAhead = new Map(forks.map((fork) => [fork.thread_ts, fork]));
  const turns: Turn[] = [];
  messages.forEach((entry, position) => {
    const role = entry.message_type === "user" ? "user" : "assistant";
    const fork = forksAhead.get(entry.thread_ts);
    forksAhead.delete(entry.thread_ts);
    const last = turns.at(-1);
    if (role === "assistant" && last?.role === role && !fork) last.entries.push(entry);
    else turns.push({ role, position, entries: [entry], fork });
  });
  return turns;
}

function statusOf({ entries }: Turn, run: Run | null): MessageStatus {
  if (run?.state === "running") return { type: "running" };
  if (run?.state === "waiting") return { type: "requires-action", reason: "interrupt" };
  if (run?.state === "failed" || run?.state === "lost") {
    const ending = run.state === "lost" ? PANEL_WORDS.runLost : PANEL_WORDS.runFailed;
    return { type: "incomplete", reason: "error", error: run.error || ending };
  }
  const ending = entries.at(-1)?.status;
  if (ending === "truncated") return { type: "incomplete", reason: "length" };
  return ending === "stopped" ? { type: "incomplete", reason: "cancelled" } : COMPLETE;
}

/** `run` and `drafts` are for the newest turn. */
export function messageOf(turn: Turn, run: Run | null = null, drafts: readonly Draft[] = []): ThreadMessage {
  const { role, entries } = turn;
  const [first] = entries;
  const said =
    role === "user" && first
      ? { content: userContent(first), attachments: attachmentsOf(first) }
      : { content: assistantContent(entries, drafts) };
  const metadata = { custom: { entries } };
  return fromThreadMessageLike(
    { role, ...said, metadata, createdAt: dateOf(first?.timestamp) },
    idOf(turn),
    statusOf(turn, run),
  );
}

const converted = new WeakMap<Message, { entries: readonly Message[]; message: ThreadMessage }>();

/** The same object while the turn is unchanged, so that assistant-ui does not render it again. */
export function settledMessageOf(turn: Turn): ThreadMessage {
  const { entries } = turn;
  const first = entries[0] as Message;
  const known = converted.get(first);
  const isCurrent =
    known?.message.id === idOf(turn) &&
    known.entries.length === entries.length &&
    known.entries.every((entry, at) => entry === entries[at]);
  if (isCurrent) return known.message;
  const message = messageOf(turn);
  converted.set(first, { entries, message });
  return message;
}

/** The entry that takes a turn's feedback. */
export function answerOf(turn: Turn | undefined): Message | undefined {
  return turn?.entries.findLast((entry) => entry.message_type === "agent");
}

export type Submitted = NonNullable<ThreadMessage["metadata"]["submittedFeedback"]>;

export function submittedOn(turn: Turn, all: readonly Feedback[]): Submitted | undefined {
  const answer = answerOf(turn);
  const given = answer && feedbackOn(answer, all);
  if (!given) return undefined;
  return {
    type: given.score > 0 ? "positive" : "negative",
    ...(given.comment && { comment: given.comment }),
  };
}

export function withFeedback(
  message: ThreadMessage,
  submittedFeedback: Submitted | undefined,
): ThreadMessage {
  if (!submittedFeedback || message.role !== "assistant") return message;
  return { ...message, metadata: { ...message.metadata, submittedFeedback } };
}
