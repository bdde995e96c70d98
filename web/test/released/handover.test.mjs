// Threads in which the released saver kept the chat itself go on under today's, in whatever state it left them.
import { AIMessage } from "@langchain/core/messages";
import { interrupt } from "@langchain/langgraph";
import { humanInTheLoopMiddleware, piiMiddleware } from "langchain";
import { describe, expect, test } from "vitest";
import { call, inTurn, openAi } from "../langgraph/models.mjs";
import { CHANNELS, lineGraph, useServer } from "../langgraph/support.mjs";
import { openChat, toolOf } from "../langgraph/turns.mjs";
import { releasedSaver, skipReleased } from "./source.mjs";

const context = useServer();
const ADDRESS = "ann@example.org";
const pii = (options) => piiMiddleware("email", { strategy: "redact", applyToOutput: true, ...options });
const approval = () => humanInTheLoopMiddleware({ interruptOn: { find: true } });

/** A chat whose actions go to the released saver until `upgrade`. */
async function openReleased(build, options) {
  const Released = await releasedSaver();
  const { url, token } = context.server;
  const either = { ...context, saver: (given) => new Released({ url, token, ...given }) };
  const chat = await openChat(either, build, options);
  return Object.assign(chat, { upgrade: () => Object.assign(either, { saver: context.saver }) });
}

describe.skipIf(skipReleased())("a thread of the released saver", () => {
  test.each([
    ["shows its call", () => [approval()], `Ask ${ADDRESS}`],
    ["holds its call back for a guardrail", () => [pii(), approval()], "Ask [REDACTED_EMAIL]"],
  ])("that waits for an approval and %s goes on", async (_, middlewareOf, asked) => {
    const model = openAi(inTurn([`Ask ${ADDRESS}`, ...call("find")], ["Done"]));
    const chat = await openReleased({
      model,
      tools: [toolOf("find", () => "ok")],
      middleware: middlewareOf(),
    });
    expect(await chat.say("a")).toBe("waiting");
    chat.upgrade();

    expect(await chat.decide({ type: "approve" })).toBe("finished");
    expect(await chat.lines()).toEqual(["user: a", `agent: ${asked}`, "tool: ok", "agent: Done"]);
    expect((await chat.shared()).includes(ADDRESS)).toBe(asked.includes(ADDRESS));
  });

  test("whose answer was blocked does not show it later", async () => {
    const chat = await openReleased({
      model: openAi(inTurn([ADDRESS], ["Fine"])),
      middleware: [pii({ strategy: "block" })],
    });
    expect(await chat.say("a")).toBe("failed");
    chat.upgrade();
    await chat.say("b");

    expect(await chat.lines()).toEqual([
      "user: a",
      expect.stringMatching(/^notice/),
      "user: b",
      "agent: Fine",
    ]);
  });

  describe.each(CHANNELS)("with %s", (_, messages) => {
    test("shows what it held back once its guardrail has passed that", async () => {
      const nodes = {
        speak: () => ({ messages: [new AIMessage("Raw")] }),
        guard: () => interrupt("Wait") && {},
      };
      const chat = await openReleased((saver) => lineGraph(saver, { state: { messages }, nodes }));
      await chat.say("a");
      chat.upgrade();
      expect(await chat.lines()).toEqual(["user: a"]);
      await chat.answer("go");
      expect(await chat.lines()).toEqual(["user: a", "agent: Raw"]);
    });

    test.each([
      ["retry", 3, "b"],
      ["retry", 2, "b"],
      ["edit", 2, "x"],
    ])("takes a %s of message %i", async (type, position, asked) => {
      let count = 0;
      const answer = ({ messages }) => ({
        messages: [new AIMessage(`${++count} after ${messages.map(({ text }) => text[0]).join("")}`)],
      });
      const chat = await openReleased((saver) =>
        lineGraph(saver, { state: { messages }, nodes: { answer } }),
      );
      for (const text of ["a", "b"]) await chat.say(text);
      chat.upgrade();
      const { thread_ts, message_id } = (await chat.entries())[position];
      await chat.act({ type, thread_ts, message_id, text: "x" });

      expect((await chat.lines()).slice(2)).toEqual([`user: ${asked}`, `agent: 3 after a1${asked}`]);
      const { forks } = await context.server.request("GET", `/${chat.workflow}/attempts`);
      expect(forks.map(({ leaves }) => leaves.length)).toEqual([2]);
    });
  });
});
