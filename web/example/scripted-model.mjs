// Stands in for a real model, so that the example needs no API key.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";

function replyTo({ type, text }) {
  if (type === "tool") return { words: `The tool reports: ${text}` };
  if (/count/i.test(text)) return { words: Array.from({ length: 9999 }, (_, index) => index + 1).join(" ") };
  const service = text.match(/deploy (?:the )?([\w-]+)/i)?.[1];
  if (!service) return { words: "I am a scripted model. Ask me to **deploy the website**, or to **count**." };
  const call = { id: randomUUID(), name: "deploy", args: JSON.stringify({ service }), index: 0 };
  return { words: `I will deploy ${service} if you agree.`, call };
}

export class ScriptedModel extends BaseChatModel {
  _llmType() {
    return "scripted";
  }

  bindTools() {
    return this;
  }

  async *_streamResponseChunks(messages, { signal }, callbacks) {
    const { words, call } = replyTo(messages.at(-1));
    const pieces = words.split(/(?= )/).map((content) => ({ content }));
    if (call) pieces.push({ content: "", tool_call_chunks: [call] });
    for (const piece of pieces) {
      await sleep(40, undefined, { signal });
      const chunk = new ChatGenerationChunk({ text: piece.content, message: new AIMessageChunk(piece) });
      yield chunk;
      await callbacks?.handleLLMNewToken(chunk.text, undefined, undefined, undefined, undefined, { chunk });
    }
  }

  async _generate(messages, options, callbacks) {
    let whole;
    for await (const chunk of this._streamResponseChunks(messages, options, callbacks))
      whole = whole?.concat(chunk) ?? chunk;
    return { generations: [whole] };
  }
}
