// The same actions go to the class behind useChat and to chatfold. The agent must get the same from both.
import { setImmediate } from "node:timers/promises";
import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport, isToolUIPart } from "ai";
import { expect, test } from "vitest";
import { UIMessages } from "../../src/ai-sdk/messages.ts";
import { API } from "../support/index.mjs";
import { RandomAgent, seeded } from "./random-streams.mjs";
import { decision, sse, useServer } from "./support.mjs";

const context = useServer();
const SEEDS = Array.from({ length: Number(process.env.SEEDS ?? 8) }, (_, index) => index + 1);
const GIF = btoa("GIF89a and more");

const plain = (value) => JSON.parse(JSON.stringify(value));

/** Each side makes its own ids for the user's messages. */
function withoutOwnIds(input) {
  const users = (input.messages ?? input).filter(({ role }) => role === "user").map(({ id }) => id);
  return JSON.parse(
    JSON.stringify(input, (_, value) => (users.includes(value) ? `user ${users.indexOf(value)}` : value)),
  );
}

function forReaders(messages, reasoning) {
  const shown = messages.map((message) => ({
    ...message,
    parts: message.parts.filter(({ type }) => reasoning || type !== "reasoning"),
  }));
  return JSON.parse(
    JSON.stringify(shown, (name, value) => (/providerMetadata$/i.test(name) ? undefined : value)),
  );
}

/** Not inside a character, whose half useChat would show. */
function placesToHold(events) {
  const halves = new Set();
  return events.slice(0, -1).flatMap(({ id, toolCallId = id, delta, inputTextDelta = delta }, at) => {
    halves[/[\ud800-\udbff]$/.test(inputTextDelta) ? "add" : "delete"](toolCallId);
    return halves.size === 0 ? [at + 1] : [];
  });
}

/** Plays a stream, and may hold it at some event. */
function play(events, holdAt, held) {
  const stream = async function* () {
    yield sse(events.slice(0, holdAt));
    await held;
    yield `${sse(events.slice(holdAt))}data: [DONE]\n\n`;
  };
  return new Response(ReadableStream.from(stream()).pipeThrough(new TextEncoderStream()));
}

class Pair {
  constructor(seed) {
    this.random = seeded(seed);
    this.agent = new RandomAgent(this.random);
    this.reasoning = seed % 2 === 0;
    this.thread = context.thread({ reasoning: this.reasoning, prefix: "app:" });
    const transport = new DefaultChatTransport({
      fetch: async (_, { body }) => this.onRequest(JSON.parse(body)),
    });
    this.chat = new Chat({ id: this.thread.id, transport });
    this.view = new UIMessages(
      (id) => this.base64Of(id),
      () => {},
    );
  }

  async base64Of(attachment) {
    const { server, workflow } = this.thread;
    const file = await fetch(`${server.url}${API}/${workflow}/attachments/${attachment}`, {
      headers: { authorization: `Bearer ${server.token}` },
    });
    return Buffer.from(await file.arrayBuffer()).toString("base64");
  }

  async expectSameMessages() {
    const read = async () => {
      const shown = await this.thread.shown();
      expect(JSON.stringify(shown)).not.toMatch(this.reasoning ? /secret/ : /secret|thought/);
      return withoutOwnIds(
        plain(this.view.list({ messages: shown.entries, drafts: shown.drafts, run: null })),
      );
    };
    await expect
      .poll(read, { interval: 10, timeout: 10_000 })
      .toEqual(withoutOwnIds(forReaders(this.chat.messages, this.reasoning)));
  }

  /** Does one thing on both sides, and compares their requests, and what they show halfway and at the end. */
  async turn(inUseChat, action) {
    let release;
    const held = new Promise((resolve) => {
      release = resolve;
    });
    const requested = new Promise((resolve) => {
      this.onRequest = (request) => {
        const events = this.agent.events(request.messages);
        const holdAt = this.random.pick(...placesToHold(events));
        resolve({ request, events, holdAt });
        return play(events, holdAt, held);
      };
    });
    const finished = inUseChat();
    const { request, events, holdAt } = await requested;
    const { done } = await this.thread.start(() => play(events, holdAt, held), action);
    expect(withoutOwnIds(this.thread.inputs.at(-1))).toEqual(withoutOwnIds(request));
    await setImmediate();
    await this.expectSameMessages();
    release();
    const [{ state }] = await Promise.all([done, finished]);
    await this.expectSameMessages();
    expect(state).toBe(this.chat.error ? "failed" : this.open().length > 0 ? "waiting" : "finished");
    return state;
  }

  open() {
    const parts = this.chat.messages.at(-1)?.parts ?? [];
    return parts.filter(
      (part) => isToolUIPart(part) && ["approval-requested", "input-available"].includes(part.state),
    );
  }

  send() {
    const { chance, below } = this.random;
    const [text, body] = [
      `Question ${below(100)}`,
      chance(0.5) ? { model: "small", messages: [], id: "other" } : undefined,
    ];
    const files = chance(0.3)
      ? [{ type: "file", mediaType: "image/gif", filename: "a.gif", url: `data:image/gif;base64,${GIF}` }]
      : [];
    const attachments = files.map(() => ({ name: "a.gif", mime_type: "image/gif", data: GIF }));
    return this.turn(() => this.chat.sendMessage({ text, files }, { body }), {
      type: "send",
      text,
      attachments,
      body,
    });
  }

  /** Answers one at a time. Only the last one calls the agent. */
  async answer() {
    const { id: run } = await this.thread.run();
    const actions = [];
    for (const { approval, toolCallId } of this.open()) {
      const [isGood, reason] = [this.random.chance(0.6), this.random.pick(undefined, "Because")];
      if (approval) await this.chat.addToolApprovalResponse({ id: approval.id, approved: isGood, reason });
      else
        await this.chat.addToolOutput({
          toolCallId,
          ...(isGood ? { output: { at: 1 } } : { state: "output-error", errorText: "No" }),
        });
      const output = isGood ? { at: 1 } : { type: "tool_error", message: "No" };
      actions.push({
        type: "answer",
        run,
        answers: approval
          ? { [approval.id]: decision(isGood ? "approve" : "reject", reason) }
          : { [toolCallId]: output },
      });
    }
    for (const action of actions.slice(0, -1)) await this.thread.act(() => expect.unreachable(), action);
    return this.turn(() => this.chat.sendMessage(), actions.at(-1));
  }

  async again(type) {
    const position =
      this.random.below(this.chat.messages.length / 2) * 2 + (type === "edit" ? 0 : this.random.below(2));
    const { id: messageId, parts } = this.chat.messages[position];
    const { thread_ts, message_id } = (await this.thread.entries()).find(
      ({ chatfold }) => chatfold?.native?.position === position,
    );
    const [text, files] = ["Edited", parts.filter((part) => part.type === "file")];
    const inUseChat = () =>
      type === "edit"
        ? this.chat.sendMessage({ text, files, messageId })
        : this.chat.regenerate({ messageId });
    return this.turn(inUseChat, { type, thread_ts, message_id, text });
  }
}

test.each(SEEDS)(
  "an agent gets what useChat posts, and useChatfold shows what it shows: seed %i",
  async (seed) => {
    const pair = new Pair(seed);
    let state = await pair.send();
    for (let turn = 0; turn < 6; turn++) {
      if (state === "failed")
        state = await pair.turn(() => pair.chat.regenerate(), {
          type: "retry",
          run: (await pair.thread.run()).id,
        });
      else if (pair.random.chance(0.3)) state = await pair.again(pair.random.pick("edit", "retry"));
      else state = await (state === "waiting" ? pair.answer() : pair.send());
    }
  },
);
