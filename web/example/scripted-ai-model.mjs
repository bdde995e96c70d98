// Stands in for a real model of the AI SDK, so that the guide needs no API key.
import { simulateReadableStream } from "ai";
import { MockLanguageModelV3 } from "ai/test";

function replyTo({ role, content }) {
  const { text = "", output } = content.at(-1);
  if (role === "tool") return { words: `The tool reports: ${output.value ?? "not allowed."}` };
  if (/count/i.test(text)) return { words: Array.from({ length: 9999 }, (_, index) => index + 1).join(" ") };
  const service = text.match(/deploy (?:the )?([\w-]+)/i)?.[1];
  if (!service) return { words: "I am a scripted model. Ask me to **deploy the website**, or to **count**." };
  const call = { toolCallId: crypto.randomUUID(), toolName: "deploy", input: JSON.stringify({ service }) };
  return { words: `I will deploy ${service} if you agree.`, call };
}

export const model = new MockLanguageModelV3({
  async doStream({ prompt }) {
    const { words, call } = replyTo(prompt.at(-1));
    const chunks = [
      { type: "text-start", id: "0" },
      ...words.split(/(?= )/).map((delta) => ({ type: "text-delta", id: "0", delta })),
      { type: "text-end", id: "0" },
      ...(call ? [{ type: "tool-call", ...call }] : []),
      {
        type: "finish",
        finishReason: { unified: call ? "tool-calls" : "stop" },
        usage: { inputTokens: {}, outputTokens: {} },
      },
    ];
    return { stream: simulateReadableStream({ chunks, chunkDelayInMs: 40 }) };
  },
});
