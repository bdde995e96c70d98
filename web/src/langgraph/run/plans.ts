// What each action asks of the graph. A plan is checked before its run begins, so that a refused action
// changes nothing, and carried out under the run's lease.
import { createHash } from "node:crypto";
import { type BaseMessage, HumanMessage } from "@langchain/core/messages";
import { emptyCheckpoint } from "@langchain/langgraph-checkpoint";
import type { Api } from "../api.ts";
import { ChatfoldError } from "../error.ts";
import { storedValues } from "../header.ts";
import { attachedTextIn } from "../transcript/attachments.ts";
import { contentBlocks } from "../transcript/blocks.ts";
import type { Entry } from "../transcript/entry.ts";
import { fieldsOf } from "../transcript/fields.ts";
import { isPreparation } from "../transcript/guardrails.ts";
import { messagesIn } from "../transcript/message.ts";
import { textIn } from "../transcript/parts.ts";
import { place } from "../transcript/shown.ts";
import { nextNodes } from "../transcript/steps.ts";
import { configOf } from "../tuples.ts";
import { type Target, type TurnAction, userMessage } from "./actions.ts";
import type { ActiveRun } from "./active-run.ts";
import { type Conversation, closeTurn, itemsAt } from "./closing.ts";
import { BREAKPOINT, resumeValue } from "./interrupts.ts";
import type { Run } from "./routes.ts";

export interface Invocation {
  /** The user's message, or else the graph's whole input. */
  message?: BaseMessage;
  input?: unknown;
  /** By default the thread's latest. */
  checkpointId?: string;
}

/** Gives nothing if the graph need not run. */
export type Plan = (run: ActiveRun) => Promise<Invocation | undefined>;

export interface Situation extends Conversation {
  api: Api;
  threadId: string;
  workflow: number;
  lastRun: Run | null;
}

/** LangGraph knows a Command by `lg_name`, so the saver need not depend on the application's copy of it. */
class Resume {
  readonly lg_name = "Command";
  readonly resume: Record<string, unknown>;

  constructor(answers: Record<string, unknown>) {
    this.resume = answers;
  }
}

type StoredEntry = Entry & { thread_ts: string; parent_ts?: string | null };
type Of<Type> = Extract<TurnAction, { type: Type }>;

export async function planFor(action: TurnAction, situation: Situation): Promise<Plan> {
  if (situation.lastRun?.state === "running") throw stillWorking();
  switch (action.type) {
    case "send":
      return planSend(action, situation);
    case "answer":
      return planAnswer(action, situation);
    case "resume":
      return planResume(action, situation);
    default:
      return planAgain(action, situation);
  }
}

/** It comes from the action's id, which is the browser's choice, so it must not be able to name another message. */
export function messageIdOf(actionId: string): string {
  return createHash("sha256").update(`chatfold message ${actionId}`).digest("hex").slice(0, 32);
}

export function stillWorking(): ChatfoldError {
  return new ChatfoldError("The agent is still working.", 409, { code: "run_active" });
}

export function outOfDate(): ChatfoldError {
  return new ChatfoldError("This is out of date: the chat has moved on since it was shown.", 409, {
    code: "out_of_date",
  });
}

async function planSend({ id, text, attachments, from }: Of<"send">, situation: Situation): Promise<Plan> {
  const { api, workflow, saver } = situation;
  if (from === undefined && (await stillWaits(situation))) {
    throw new ChatfoldError("The agent is waiting for your answer. Decide on that first.", 409, {
      code: "run_waiting",
    });
  }
  const leaf = from === undefined ? undefined : await api.header(workflow, from);
  if (from !== undefined && (!leaf || leaf.checkpoint_ns)) throw notInChat();
  const message = userMessage(messageIdOf(id), text, attachments);
  return async (run) => {
    run.sendsMessage = true;
    const tuple = from === undefined ? undefined : await saver.getTuple(run.ownConfig(from));
    return { message, checkpointId: tuple && (await closeTurn(situation, run, tuple)) };
  };
}

async function planAnswer({ run: runId, answers }: Of<"answer">, situation: Situation): Promise<Plan> {
  const { lastRun, saver } = situation;
  if (lastRun?.id !== runId || !(await stillWaits(situation))) throw outOfDate();
  const resume: Record<string, unknown> = {};
  for (const [id, answer] of Object.entries(answers)) {
    const interrupt = lastRun.interrupts.find((one) => one.id === id);
    if (!interrupt) throw outOfDate();
    resume[id] = resumeValue(interrupt, answer);
  }
  if (!resume[BREAKPOINT]) return async () => ({ input: new Resume(resume) });
  const [decision] = fieldsOf(resume[BREAKPOINT]).decisions as { type: string }[];
  return async (run) => {
    if (decision?.type === "approve") return { input: null };
    const tuple = await saver.getTuple(run.ownConfig(undefined));
    if (tuple) await closeTurn(situation, run, tuple);
    return undefined;
  };
}

async function planResume(
  { run: runId }: Of<"resume">,
  { lastRun, api, workflow }: Situation,
): Promise<Plan> {
  if (lastRun?.id !== runId || (lastRun.state !== "failed" && lastRun.state !== "lost")) throw outOfDate();
  const hasBegun = (await api.latestHeader(workflow)) !== undefined;
  return async () => (hasBegun ? { input: null } : undefined);
}

/** Retries or edits a user's message, or regenerates the answer to one. */
async function planAgain(action: Of<"retry" | "edit">, situation: Situation): Promise<Plan> {
  const { asked, isAnswer, following } = await userEntryAt(action, situation);
  if (isAnswer && action.type === "edit")
    throw new ChatfoldError("Only your own messages can be edited.", 400);
  // Where an answer was saved together with its question, there is no checkpoint between them to go on from.
  if (isAnswer && following && following.thread_ts !== asked.thread_ts) {
    const checkpointId = await beforeAnswer(asked, following, situation);
    if (checkpointId) return async () => ({ input: null, checkpointId });
  }
  const hasFiles = asked.chatfold?.parts?.some((part) => part.type === "attachment");
  if (hasFiles && !(await messageOf(asked, situation))) {
    throw new ChatfoldError(
      "The agent no longer has this message's attachments. Send them in a new message.",
      410,
    );
  }
  return async (run) => {
    // Read under the lease, so that a redaction from here on ends the run.
    const original = (await messageOf(asked, situation)) ?? new HumanMessage(asked.content);
    const content = action.type === "edit" ? withText(original, action.text) : original.content;
    const { name, additional_kwargs, response_metadata } = original;
    const message = new HumanMessage({
      id: messageIdOf(action.id),
      content,
      name,
      additional_kwargs,
      response_metadata,
    });
    return { message, checkpointId: asked.parent_ts ?? (await emptyStart(situation, run)) };
  };
}

/**
 * The checkpoint from which a question was answered, if a step follows it. That is after middleware has prepared
 * the model's call, so that its edit of the question is no part of an attempt.
 */
async function beforeAnswer(
  asked: StoredEntry,
  answer: StoredEntry,
  { api, workflow }: Situation,
): Promise<string | undefined> {
  const between: { id: string; next: string[] }[] = [];
  for (let id = answer.parent_ts; id && between[0]?.id !== asked.thread_ts; ) {
    const row = await api.header(workflow, id);
    if (!row) return undefined;
    between.unshift({ id, next: nextNodes(Object.fromEntries(storedValues(row))) });
    id = row.parent_ts;
  }
  const found = between.find(({ next }) => !next.some(isPreparation)) ?? between.at(-1);
  return found?.next.length ? found.id : undefined;
}

/** The user's entry that is the target, or else the last one before it. */
async function userEntryAt({ thread_ts, message_id }: Target, { api, workflow }: Situation) {
  const entries = await api.messages<StoredEntry>(workflow, thread_ts);
  const target = entries.findLastIndex((entry) => entry.message_id === message_id);
  const index = entries.findLastIndex((entry, at) => at <= target && entry.message_type === "user");
  const asked = entries[index];
  if (target < 0) throw notInChat();
  if (!asked) throw new ChatfoldError("No message of yours comes before this one.", 400);
  return { asked, isAnswer: index < target, following: entries[index + 1] };
}

/** From the state, which has its attachments in the form in which they were sent. A summary may have taken it. */
async function messageOf(entry: StoredEntry, situation: Situation): Promise<BaseMessage | undefined> {
  const { saver, threadId } = situation;
  const tuple = await saver.getTuple(configOf(threadId, "", entry.thread_ts));
  const { placed } = place(messagesIn(tuple && (await itemsAt(situation, tuple))).messages, new Map());
  return placed.find(({ id }) => id === entry.message_id)?.message;
}

function withText(message: BaseMessage, text: string): BaseMessage["content"] {
  const others = contentBlocks(message.content).filter(
    (block) => textIn(block) === undefined || attachedTextIn(block, message),
  );
  return others.length === 0 ? text : ([{ type: "text", text }, ...others] as BaseMessage["content"]);
}

/** Under `durability: "exit"` a thread's first message has no checkpoint before it. */
async function emptyStart({ saver }: Situation, run: ActiveRun): Promise<string> {
  const checkpoint = emptyCheckpoint();
  await saver.put(run.ownConfig(undefined), checkpoint, { source: "input", step: -2, parents: {} }, {});
  return checkpoint.id;
}

/** The application may have gone on with the thread outside any run. */
async function stillWaits({ lastRun, api, workflow }: Situation): Promise<boolean> {
  if (lastRun?.state !== "waiting") return false;
  const latest = await api.latestHeader(workflow);
  return latest !== undefined && latest.thread_ts === lastRun.thread_ts;
}

function notInChat(): ChatfoldError {
  return new ChatfoldError("That message is not in this chat.", 404);
}
