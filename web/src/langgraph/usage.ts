// The tokens that models report.
import { BaseCallbackHandler, type HandleLLMNewTokenCallbackFields } from "@langchain/core/callbacks/base";
import type { ChatGeneration, LLMResult } from "@langchain/core/outputs";
import { type Fields, fieldsOf } from "../agent/fields.ts";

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

/** Outside a run, calls are known only by their messages. */
export function usageIn(messages: { id: string; message: unknown }[]): Usage[] {
  return messages.map(({ id, message }) => add(nothing(id), message)).filter(hasCounts);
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
