// Ends a turn that its graph did not finish, so that the next can begin: what was said stays, and every
// tool call gets a result, as providers demand.
import { randomUUID } from "node:crypto";
import { type BaseMessage, ToolMessage } from "@langchain/core/messages";
import {
  type BaseCheckpointSaver,
  type CheckpointTuple,
  isDeltaSnapshot,
  maxChannelVersion,
  TASKS,
  uuid6,
} from "@langchain/langgraph-checkpoint";
import { CLOSES_TURN } from "../chat-log.ts";
import type { ToolCall } from "../transcript/entry.ts";
import { fieldsOf } from "../transcript/fields.ts";
import { answeredCallId, messagesIn, speakerOf, toolCallsOf } from "../transcript/message.ts";
import { applyWrites } from "../transcript/shown.ts";
import { nextNodes, START, TRIGGER_PREFIX } from "../transcript/steps.ts";
import type { ActiveRun } from "./active-run.ts";

const CANCELLED = "The call was cancelled, and gave no result.";

export interface Conversation {
  saver: BaseCheckpointSaver;
  channel: string;
}

/** The items of a checkpoint's messages channel, also where that is a DeltaChannel. */
export async function itemsAt(
  { saver, channel }: Conversation,
  { config, checkpoint }: CheckpointTuple,
): Promise<unknown[]> {
  const unwrap = (value: unknown) => [(isDeltaSnapshot(value) ? value.value : value) ?? []].flat();
  if (Object.hasOwn(checkpoint.channel_values, channel)) return unwrap(checkpoint.channel_values[channel]);
  if (!Object.hasOwn(checkpoint.channel_versions, channel)) return [];
  const history = (await saver.getDeltaChannelHistory({ config, channels: [channel] }))[channel];
  const writes = history?.writes.flatMap(([, , value]) => messagesIn(value).messages) ?? [];
  return applyWrites(messagesIn(unwrap(history?.seed)).messages, writes);
}

/**
 * Writes a checkpoint after `tuple` with no step to come, unless it has nothing to close. `said` is what the
 * run generated that no task has written. Gives the id of the checkpoint to go on from.
 */
export async function closeTurn(
  conversation: Conversation,
  run: ActiveRun,
  tuple: CheckpointTuple,
  said: BaseMessage[] = [],
): Promise<string> {
  const { saver, channel } = conversation;
  const { checkpoint, metadata } = tuple;
  const items = await itemsAt(conversation, tuple);
  const earlier = messagesIn(items).messages;
  const known = new Set(earlier.map((message) => message.id));
  const written = writtenByFinishedTasks(tuple, channel).filter(({ id }) => !known.has(id));
  if (run.nodes.guardsAny("")) for (const { id } of written) run.unchecked.add(id as string);
  const isStop = run.halt?.kind === "stop";
  const input = isStop
    ? withIds(messagesIn(fieldsOf(checkpoint.channel_values[START])[channel]).messages)
    : [];
  const unsaved = applyWrites([], [...(written.length > 0 ? [] : input), ...written, ...said]).filter(
    ({ id }) => !known.has(id),
  );
  const added = withCancellations(openCallsAtEnd(earlier), unsaved);
  if (added.length === 0 && nextNodes(checkpoint.channel_values).length === 0) return checkpoint.id;

  const values = Object.entries(checkpoint.channel_values).filter(([name]) => !triggersTask(name));
  const version = saver.getNextVersion(
    maxChannelVersion(0, ...Object.values(checkpoint.channel_versions)) as number,
  );
  const hasMessages = items.length + added.length > 0;
  const newVersions = hasMessages ? { [channel]: version } : {};
  const step = (metadata?.step ?? -1) + 1;
  const closed = {
    ...checkpoint,
    id: uuid6(step),
    ts: new Date().toISOString(),
    channel_values: {
      ...Object.fromEntries(values),
      ...(hasMessages && { [channel]: [...items, ...added] }),
    },
    channel_versions: { ...checkpoint.channel_versions, ...newVersions },
  };
  const closedMetadata = { parents: {}, ...metadata, source: "update" as const, step, [CLOSES_TURN]: true };
  await saver.put(run.ownConfig(checkpoint.id), closed, closedMetadata, newVersions);
  return closed.id;
}

function triggersTask(channel: string): boolean {
  return (
    channel === START ||
    channel === TASKS ||
    channel.startsWith(TRIGGER_PREFIX) ||
    channel.startsWith("join:")
  );
}

/** Such as the result of a quick tool, while a slow one of the same step was still running. */
function writtenByFinishedTasks({ pendingWrites = [] }: CheckpointTuple, channel: string): BaseMessage[] {
  const values = pendingWrites.filter(([, name]) => name === channel).map(([, , value]) => value);
  return withIds(values.flatMap((value) => messagesIn(value).messages).filter(speakerOf));
}

function withIds(messages: BaseMessage[]): BaseMessage[] {
  for (const message of messages) if (!message.id) message._updateId(randomUUID());
  return messages;
}

function openCallsAtEnd(messages: BaseMessage[]): ToolCall[] {
  const lastSpoken = messages.findLastIndex((message) => answeredCallId(message) === undefined);
  const answered = new Set(messages.slice(lastSpoken + 1).map(answeredCallId));
  const last = messages[lastSpoken];
  return last ? toolCallsOf(last).filter(({ id }) => !answered.has(id)) : [];
}

/** A call's result must come before anyone speaks again. */
function withCancellations(openBefore: ToolCall[], messages: BaseMessage[]): BaseMessage[] {
  const all: BaseMessage[] = [];
  let open = openBefore;
  for (const message of messages) {
    const answered = answeredCallId(message);
    if (answered === undefined) {
      all.push(...open.flatMap(cancellation), message);
      open = toolCallsOf(message);
    } else if (open.some(({ id }) => id === answered)) {
      all.push(message);
      open = open.filter(({ id }) => id !== answered);
    }
  }
  return [...all, ...open.flatMap(cancellation)];
}

export function cancellation({ id, name }: ToolCall): ToolMessage[] {
  if (!id) return [];
  const response_metadata = { chatfold_status: "cancelled" };
  return [
    new ToolMessage({
      id: randomUUID(),
      tool_call_id: id,
      name,
      content: CANCELLED,
      status: "error",
      response_metadata,
    }),
  ];
}
