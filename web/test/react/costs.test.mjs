// What a token costs the views of other libraries, as the number of times that they look into the history.
import { expect, test } from "vitest";
import { UIMessages } from "../../src/ai-sdk/messages.ts";
import { Teller } from "../../src/use-stream/events.ts";

const run = { id: "r", state: "running", interrupts: [] };

function entryAt(position, isNative) {
  const native = { position, id: `m${position}`, parts: [{ type: "text", at: 0, from: { part: 0 } }] };
  const message_type = position % 2 ? "agent" : "user";
  return {
    message_id: `m${position}`,
    message_type,
    content: "Hi",
    thread_ts: `${position}`,
    chatfold: isNative ? { native } : {},
  };
}

/** The looks that ten tokens take, and what `see` gave before and after them. */
function looksOf(length, isNative, see) {
  let looks = 0;
  const counted = (value) =>
    new Proxy(value, {
      get(target, name) {
        looks++;
        return target[name];
      },
    });
  const messages = counted(Array.from({ length }, (_, position) => counted(entryAt(position, isNative))));
  const lines = [
    { position: length, id: "new" },
    { at: 0, set: { type: "text" } },
    { at: 0, part: 0 },
  ];
  const native = isNative ? lines.map((line) => `${JSON.stringify(line)}\n`).join("") : undefined;
  const channelValues = {};
  const seen = (text) =>
    see({ messages, run, channelValues, drafts: [{ key: "d", native, parts: [{ type: "text", text }] }] });
  const first = seen("a");
  looks = 0;
  const last = Array.from({ length: 10 }, (_, count) => seen("a".repeat(count + 2))).at(-1);
  return { looks, first, last };
}

test.each([true, false])(
  "useChatfold looks no further for a token in a long chat (the AI SDK's own: %s)",
  (isNative) => {
    const [short, long] = [21, 2001].map((length) => {
      const view = new UIMessages();
      return looksOf(length, isNative, (state) => view.list(state));
    });
    expect(long.looks).toBe(short.looks);
    expect(long.last.filter((message, at) => message !== long.first[at])).toMatchObject([
      {
        role: "assistant",
        parts: expect.arrayContaining([expect.objectContaining({ text: "a".repeat(11) })]),
      },
    ]);
  },
);

test("for useStream a token is one event, and no look into the history", () => {
  const teller = new Teller({ messages: [], echoed: new Set() }, [
    "values",
    "messages",
    "tools",
    "lifecycle",
  ]);
  const { looks, last } = looksOf(2001, false, (state) => teller.tell(state));
  expect(looks).toBe(0);
  expect(last).toMatchObject([{ method: "messages", data: { delta: { type: "text-delta", text: "a" } } }]);
});
