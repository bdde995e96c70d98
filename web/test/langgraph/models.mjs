// The real OpenAI and Anthropic clients, on canned streams.
import { randomUUID } from "node:crypto";
import { ChatAnthropic } from "@langchain/anthropic";
import { ChatOpenAI } from "@langchain/openai";
import "./no-tracing.mjs";

/**
 * `reply(request)` gives a list of steps: a token, `{reasoning}`, `{call, id}` to begin a tool call, `{args}` to
 * go on with it, `{finish}` for the reason why it ends, `{usage}` last for OpenAI's counts, or a promise to wait for. Steps with `hasNoRole` start without one. The model's `requests` are the bodies that it was sent.
 */
export const MODELS = [
  ["OpenAI", openAi],
  ["Anthropic", anthropic],
];

export function openAi(reply) {
  const { fetch, requests } = canned(reply, openAiEvents, openAiWhole);
  const model = new ChatOpenAI({ model: "gpt-4o", apiKey: "none", maxRetries: 0, configuration: { fetch } });
  return Object.assign(model, { requests });
}

export function anthropic(reply) {
  const { fetch, requests } = canned(reply, anthropicEvents, anthropicWhole);
  const model = new ChatAnthropic({
    model: "claude-sonnet-4-5",
    apiKey: "none",
    maxRetries: 0,
    clientOptions: { fetch },
  });
  return Object.assign(model, { requests });
}

/** Gives these replies one after another. */
export function inTurn(...replies) {
  return () => replies.shift() ?? ["no reply is left"];
}

export function call(name, args = {}) {
  return [{ call: name, id: `call_${randomUUID()}` }, { args: JSON.stringify(args) }];
}

/** A promise with `open`. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

function canned(reply, eventsOf, wholeOf) {
  const requests = [];
  async function fetch(_url, { body, signal }) {
    const request = JSON.parse(body);
    requests.push(request);
    const steps = reply(request);
    if (!request.stream) return Response.json(wholeOf(await Promise.all(steps)));
    const events = eventsOf(steps);
    const stream = new ReadableStream({
      start: (controller) => signal?.addEventListener("abort", () => controller.error(signal.reason)),
      async pull(controller) {
        const { done, value } = await events.next();
        if (done) controller.close();
        else controller.enqueue(Buffer.from(value));
      },
    });
    return new Response(stream, { headers: { "content-type": "text/event-stream" } });
  }
  return { fetch, requests };
}

async function* openAiEvents(steps) {
  const id = `chatcmpl-${randomUUID()}`;
  const event = (delta, finish_reason = null) =>
    `data: ${JSON.stringify({ id, choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
  let index = -1;
  let reason;
  if (!steps.hasNoRole) yield event({ role: "assistant", content: "" });
  for await (const step of steps) {
    if (typeof step === "string") yield event({ content: step });
    reason = step?.finish ?? reason;
    if (step?.reasoning) yield event({ reasoning_content: step.reasoning });
    if (step?.call)
      yield event({
        tool_calls: [
          { index: ++index, id: step.id, type: "function", function: { name: step.call, arguments: "" } },
        ],
      });
    if (step?.args) yield event({ tool_calls: [{ index, function: { arguments: step.args } }] });
  }
  yield event({}, reason ?? (index < 0 ? "stop" : "tool_calls"));
  const { usage } = steps.at(-1) ?? {};
  if (usage) yield `data: ${JSON.stringify({ id, model: "gpt-4o", choices: [], usage })}\n\n`;
  yield "data: [DONE]\n\n";
}

async function* anthropicEvents(steps) {
  const event = (type, fields) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
  let [index, open] = [-1, undefined];
  function* begin(block) {
    if (open === block.type && open !== "tool_use") return;
    if (open) yield event("content_block_stop", { index });
    open = block.type;
    yield event("content_block_start", { index: ++index, content_block: block });
  }
  const delta = (fields) => event("content_block_delta", { index, delta: fields });
  yield event("message_start", { message: anthropicWhole([]) });
  for await (const step of steps) {
    if (typeof step === "string") {
      yield* begin({ type: "text", text: "" });
      yield delta({ type: "text_delta", text: step });
    }
    if (step?.reasoning) {
      yield* begin({ type: "thinking", thinking: "" });
      yield delta({ type: "thinking_delta", thinking: step.reasoning });
    }
    if (step?.call) yield* begin({ type: "tool_use", id: step.id, name: step.call, input: {} });
    if (step?.args) yield delta({ type: "input_json_delta", partial_json: step.args });
  }
  yield event("content_block_stop", { index });
  yield event("message_delta", {
    delta: { stop_reason: steps.at(-1)?.finish ?? (open === "tool_use" ? "tool_use" : "end_turn") },
    usage: { output_tokens: 1 },
  });
  yield event("message_stop");
}

function joined(steps) {
  const calls = [];
  for (const step of steps) {
    if (step?.call) calls.push({ id: step.id, name: step.call, args: "" });
    if (step?.args) calls.at(-1).args += step.args;
  }
  return { text: steps.filter((step) => typeof step === "string").join(""), calls };
}

function openAiWhole(steps) {
  const { text, calls } = joined(steps);
  const tool_calls = calls.map(({ id, name, args }) => ({
    id,
    type: "function",
    function: { name, arguments: args },
  }));
  const message = { role: "assistant", content: text, tool_calls };
  const choices = [{ index: 0, message, finish_reason: "stop" }];
  return { id: `chatcmpl-${randomUUID()}`, model: "gpt-4o", choices, usage: steps.at(-1)?.usage };
}

function anthropicWhole(steps) {
  const { text, calls } = joined(steps);
  const uses = calls.map(({ id, name, args }) => ({ type: "tool_use", id, name, input: JSON.parse(args) }));
  const content = [...(text ? [{ type: "text", text }] : []), ...uses];
  return {
    id: `msg_${randomUUID()}`,
    type: "message",
    role: "assistant",
    content,
    usage: { input_tokens: 1, output_tokens: 1 },
  };
}
