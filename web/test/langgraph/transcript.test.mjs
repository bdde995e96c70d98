// The mapping from messages to entries, on the cases that the Python saver shares.
import { readdirSync, readFileSync } from "node:fs";
import {
  AIMessage,
  AIMessageChunk,
  ChatMessage,
  FunctionMessage,
  HumanMessage,
  SystemMessage,
  ToolMessage,
} from "@langchain/core/messages";
import { describe, expect, test } from "vitest";
import { answeredCallId, entryOf, speakerOf, toolCallsOf } from "../../src/langgraph/transcript/message.ts";
import { ThinkSplitter } from "../../src/langgraph/transcript/think-tags.ts";

const directory = new URL("../../../testdata/transcript/", import.meta.url);
const files = readdirSync(directory).filter((name) => name.endsWith(".json"));
const casesIn = (file) => JSON.parse(readFileSync(new URL(file, directory)));
const CLASSES = {
  human: HumanMessage,
  ai: AIMessage,
  tool: ToolMessage,
  system: SystemMessage,
  function: FunctionMessage,
  generic: ChatMessage,
};

function transcribe({ messages, reasoning = false }) {
  const built = messages.map(
    ({ type, chunk, ...fields }) => new (chunk ? AIMessageChunk : CLASSES[type])(fields),
  );
  const calls = built.flatMap(toolCallsOf);
  const mapped = built.filter(speakerOf).map((message) => {
    const call = calls.find(({ id }) => id && id === answeredCallId(message));
    return entryOf({ id: message.id, message, call }, { reasoning });
  });
  const attachments = Object.fromEntries(mapped.flatMap((one) => [...one.attachments]));
  return JSON.parse(JSON.stringify({ entries: mapped.map((one) => one.entry), attachments }));
}

/** Whole numbers below a limit, the same on every run. */
function seeded(seed) {
  return (limit) => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
}

describe.each(files)("%s", (file) => {
  test.each(casesIn(file))("$about", ({ entries, attachments = {}, ...given }) => {
    expect(transcribe(given)).toStrictEqual({ entries, attachments });
  });
});

test("fuzz: a block with fields of any type still gives an entry with text", () => {
  const random = seeded(1);
  const odd = [null, 7, "", "data:", true, [], [null], {}, { type: "text" }];
  const spoil = (value) => {
    if (random(6) === 0) return odd[random(odd.length)];
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map(spoil);
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, spoil(inner)]));
  };
  const contents = files.flatMap(casesIn).flatMap((one) => one.messages);
  for (let round = 0; round < 5000; round++) {
    const message = new AIMessage("");
    const { content, additional_kwargs, response_metadata } = contents[random(contents.length)];
    Object.assign(message, spoil({ content }), spoil({ additional_kwargs, response_metadata }));
    message.type = "ai";
    if (!speakerOf(message)) continue;
    const { entry } = entryOf({ id: "m", message }, { reasoning: true });
    expect(entry.content).toBeTypeOf("string");
    for (const part of entry.chatfold?.parts ?? []) expect(part.text ?? "").toBeTypeOf("string");
  }
});

test("fuzz: think tags split the same, however the text is cut into chunks", () => {
  const random = seeded(2);
  const words = ["<think>", "</think>", "<thinking>", "`", "```", "<", "<th", "a", " ", "\n"];
  const split = (chunks) => {
    const splitter = new ThinkSplitter();
    const pieces = [...chunks.flatMap((chunk) => splitter.push(chunk)), ...splitter.end()];
    return pieces.flatMap(({ type, text }) => [...text].map((letter) => type + letter));
  };
  for (let round = 0; round < 2000; round++) {
    const text = Array.from({ length: 12 }, () => words[random(words.length)]).join("");
    expect(split(text.match(new RegExp(`.{1,${1 + random(5)}}`, "gs")))).toEqual(split([text]));
  }
});
