// The tokens that models report.
import { BaseCallbackHandler, type HandleLLMNewTokenCallbackFields } from "@langchain/core/callbacks/base";
import { BaseMessage } from "@langchain/core/messages";
import type { ChatGeneration, LLMResult } from "@langchain/core/outputs";
import { type Fields, fieldsOf } from "../agent/fields.ts";
import { itemsIn, type Told } from "./messages.ts";

export interface Usage {
  call: string;
  model: unknown;
  input_tokens: number;
  output_tokens: number;
}

/** What a message, or a chunk of one, adds to its call's usage. */
function add(usage: Usage, message: unknown): Usage {
  const { usage_metadata: counts, response_metadata: metadata } = fieldsOf(message);
  const { input_tokens: input, output_tokens: output } = fieldsOf(counts);
  const { model_name, model } = fieldsOf(metadata);
  usage.model = model_name ?? model ?? usage.model;
  usage.input_tokens += Number(input) || 0;
  usage.output_tokens += Number(output) || 0;
  return usage;
}

const nothing = (call: string, model?: unknown): Usage => ({
  call,
  model,
  input_tokens: 0,
  output_tokens: 0,
});
const hasCounts = (usage: Usage) => usage.input_tokens + usage.output_tokens > 0;

/** What follows the last question in a channel's value or in a write. Earlier answers may have come with an input. */
function answersIn(value: unknown): Told[] {
  const items = itemsIn(value);
  const asked = items.findLastIndex((item) => !BaseMessage.isInstance(item) || item.type === "human");
  const answers = items.slice(asked + 1) as BaseMessage[];
  return answers.flatMap((message) => (message.id ? { id: message.id, message } : []));
}

/** Outside a run, calls are known only by their messages, which an invocation saves many times over. */
export class Tally {
  readonly #known = new Set<unknown>();

  /** Takes values that were read. A run may have counted their answers, under names of its own. */
  skip(values: unknown[]): void {
    for (const value of values) for (const item of itemsIn(value)) this.#known.add(fieldsOf(item).id);
  }

  countValues(values: unknown[]): Usage[] {
    return this.count(values.flatMap(answersIn));
  }

  /** Leaves out the messages that it has had before. */
  count(messages: Told[]): Usage[] {
    const fresh = messages.filter(({ id }) => !this.#known.has(id));
    for (const { id } of fresh) this.#known.add(id);
    return fresh.map(({ id, message }) => add(nothing(id), message)).filter(hasCounts);
  }
}

/** Hears every call of a run's models, whether or not it is the agent's voice. */
export class Meter extends BaseCallbackHandler {
  override name = "chatfold usage";
  override awaitHandlers = true;
  override ignoreChain = true;
  override ignoreAgent = true;
  /** By the id of their runs, the calls that are under way, with what their chunks have reported. */
  readonly #open = new Map<string, Usage>();
  readonly #send: (calls: Usage[]) => void;

  constructor(send: (calls: Usage[]) => void) {
    super();
    this.#send = send;
  }

  override copy(): this {
    return this;
  }

  override handleChatModelStart(
    ...[, , runId, , , , metadata]: [unknown, unknown, string, ...unknown[]]
  ): void {
    this.#open.set(runId, nothing(runId, (metadata as Fields | undefined)?.ls_model_name));
  }

  override handleLLMNewToken(...[, , runId, , , fields]: [unknown, unknown, string, ...unknown[]]): void {
    const usage = this.#open.get(runId);
    if (usage) add(usage, fieldsOf((fields as HandleLLMNewTokenCallbackFields | undefined)?.chunk).message);
  }

  /** A provider gives each of several completions the counts of them all. */
  override handleLLMEnd({ generations }: LLMResult, runId: string): void {
    const streamed = this.#open.get(runId);
    const { message, generationInfo } = (generations[0]?.[0] ?? {}) as Partial<ChatGeneration>;
    const whole = add(nothing(runId, generationInfo?.model_name ?? streamed?.model), message);
    if (streamed && hasCounts(whole)) this.#open.set(runId, whole);
    this.end([runId]);
  }

  override handleLLMError(_error: unknown, runId: string): void {
    this.end([runId]);
  }

  /** By default, all calls that are still under way. */
  end(runIds = [...this.#open.keys()]): void {
    const calls = runIds.flatMap((runId) => this.#open.get(runId) ?? []).filter(hasCounts);
    for (const runId of runIds) this.#open.delete(runId);
    if (calls.length > 0) this.#send(calls);
  }
}
