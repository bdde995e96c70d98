import type { ChatState, ConversationState, Cursor, Interrupt, Message, Run } from "../client/index.ts";
import { callsOf, kindOf, outcomeOf } from "./entry.ts";
import { fieldsOf, oneLine, stringOf } from "./values.ts";
import { type Words, wordsWith } from "./words.ts";

export interface Status {
  readonly label: string;
  readonly tone: "working" | "warning" | "danger" | "success" | "quiet";
}

const CHANNEL_VALUES = [
  [/^(execution|running)$/i, "working", "working"],
  [/^planning$/i, "planning", "working"],
  [/approval_required$/i, "needsApproval", "warning"],
  [/^(input_required|idle)$/i, "ready", "success"],
  [/^(completed|finished)$/i, "completed", "quiet"],
  [/^(error|failed|approval_error)$/i, "failed", "danger"],
] as const;

/** A value of the status channel in a reader's words. An unknown one is shown as it is. */
export function describeStatus(value: unknown, words = wordsWith({})): Status | undefined {
  const status = oneLine(stringOf(value), 40);
  if (!status) return undefined;
  const [, word, tone = "quiet"] = CHANNEL_VALUES.find(([pattern]) => pattern.test(status)) ?? [];
  return { label: word ? words[word] : status.replaceAll("_", " "), tone };
}

/** The status of what is on show. A run knows better than the channel, which a failure leaves at "working". */
export function statusOf(state: ChatState, shown: ConversationState, words: Words): Status | undefined {
  if (state.connection === "offline") return { label: words.offline, tone: "warning" };
  const { run, cursor } = state;
  const channel = describeStatus(shown.status, words);
  if (shown.leaf) return channel ?? (run ? endingOf(shown.messages.at(-1), words) : undefined);
  if (!run) return channel;
  switch (run.state) {
    case "running":
      if (run.stopping) return { label: words.stopping, tone: "working" };
      return channel?.tone === "working" ? channel : { label: words.working, tone: "working" };
    case "waiting":
      return { label: needsApproval(run) ? words.needsApproval : words.needsAnswer, tone: "warning" };
    case "failed":
      return { label: words.failed, tone: "danger" };
    case "lost":
      return { label: words.interrupted, tone: "danger" };
    case "stopped":
      return { label: words.stopped, tone: "quiet" };
    default:
      if (channel && (channel.tone !== "working" || wasLeftBehind(run, cursor))) return channel;
      return { label: words.ready, tone: "success" };
  }
}

/** Only the latest run is kept, so an earlier attempt's last message has to say how that ended. */
function endingOf(last: Message | undefined, words: Words): Status {
  const outcome = outcomeOf(last?.status);
  if (outcome === "stopped" || outcome === "cancelled") return { label: words.stopped, tone: "quiet" };
  const isAnswer = last && kindOf(last) === "agent" && callsOf(last).length === 0;
  if (isAnswer && outcome === "failed") return { label: words.failed, tone: "danger" };
  return { label: isAnswer && outcome !== "truncated" ? words.completed : words.unfinished, tone: "quiet" };
}

/** Whether a checkpoint has been written since the run ended. */
export function wasLeftBehind(run: Run, cursor: Cursor | null): boolean {
  return Boolean(run.thread_ts && cursor && cursor.thread_ts > run.thread_ts);
}

export function needsApproval(run: Run): boolean {
  return run.interrupts.some((interrupt) => actionRequestsOf(interrupt).length > 0);
}

/** The tool calls that an interrupt of LangChain's human-in-the-loop middleware asks about, in any of its forms. */
export function actionRequestsOf({ value }: Interrupt): unknown[] {
  const fields = fieldsOf(value);
  if (fields.type === "tool_approval") return [value];
  const requests = fields.actionRequests ?? fields.action_requests;
  return Array.isArray(requests) ? requests : [];
}
