import { randomUUID } from "node:crypto";
import { createAgent } from "langchain";
import { describe, expect, test } from "vitest";
import { Chatfold } from "../../src/agent/index.ts";
import { ChatfoldSaver } from "../../src/langgraph/index.ts";
import { words } from "../agent/support.mjs";
import { call, gate, inTurn, openAi } from "../langgraph/models.mjs";
import { toolOf } from "../langgraph/turns.mjs";
import { PHONE } from "../react/host.mjs";
import { skipBrowser } from "../support/index.mjs";
import { useStage } from "./stage.mjs";

const giveViews = (page) =>
  page.locator("chatfold-panel").evaluate((panel) => {
    panel.dataViews = { plan: ({ name, data }) => `${name}: ${data.done}` };
  });

const pieces = (page) => page.locator("article.agent .piece").allInnerTexts();

describe.skipIf(skipBrowser())("progress and data in the panel", () => {
  const stage = useStage();
  const access = () => ({ url: stage.server.url, token: stage.server.token });

  /** Starts a turn, and shows its chat in two tabs, the second of them on a phone. */
  async function start(adapter, agent) {
    const { workflow: id, done } = await adapter.handle(agent, randomUUID(), {
      type: "send",
      id: "1",
      text: "Hi",
    });
    return { done, tabs: [await stage.show({ id }), await stage.show({ id }, { viewport: PHONE.viewport })] };
  }

  /** An agent that sends these events, and waits for the promises among them. */
  const sending = (...events) =>
    async function* () {
      for await (const event of events) if (event) yield event;
    };

  test("a subagent's calls and a tool's progress stand under the call, until its result does", async () => {
    const saver = new ChatfoldSaver({ ...access(), progress: true });
    const [first, second] = [gate(), gate()];
    const inner = createAgent({
      model: openAi(
        inTurn(
          call("search", { query: "trains from Oslo to Bergen ".repeat(9) }),
          call("read", { page: "<b>1</b>" }),
          ["Found"],
        ),
      ),
      tools: [toolOf("search", () => first), toolOf("read", () => second)],
    });
    const task = toolOf("task", async (_, { writer }) => {
      writer({ stage: "Looking", sources: 3 });
      return (await inner.invoke({ messages: ["Look"] })).messages.at(-1).text;
    });
    const agent = createAgent({
      model: openAi(inTurn(call("task"), ["Done"])),
      tools: [task],
      checkpointer: saver,
    });
    const { tabs, done } = await start(saver, agent);
    const names = (tab) => tab.locator("[part=progress] .tool-name").allTextContents();
    for (const tab of tabs) await expect.poll(() => names(tab)).toEqual(["search"]);
    first.open("x");
    await tabs[1].reload();
    for (const tab of tabs) {
      await expect.poll(() => names(tab)).toEqual(["search", "read"]);
      expect(await tab.locator("[part=progress]").innerText()).toMatch(
        /<b>1<\/b>.*stage: Looking · sources: 3/s,
      );
      expect(await tab.locator(".scroller").evaluate((list) => list.scrollWidth <= list.clientWidth)).toBe(
        true,
      );
    }
    second.open("y");
    await done;
    for (const tab of tabs) await tab.locator("[part=progress]").waitFor({ state: "detached" });
  });

  test("the page draws the AI SDK's data parts in their places, live and after a reload", async () => {
    const gates = [gate(), gate(), gate()];
    const plan = (done) => ({ type: "data-plan", id: "p", data: { done } });
    const call = { toolCallId: "c", toolName: "read" };
    const agent = sending(
      { type: "start-step" },
      ...words("a", "Before"),
      plan(1),
      { type: "data-other", data: 1 },
      ...words("b", "After"),
      gates[0],
      plan(2),
      gates[1],
      { type: "finish-step" },
      { type: "start-step" },
      plan(3),
      { type: "tool-input-available", ...call, input: {} },
      { type: "tool-output-available", ...call, output: "Half way", preliminary: true },
      gates[2],
      { type: "tool-output-available", ...call, output: "Read" },
      { type: "finish-step" },
      { type: "finish" },
    );
    const { tabs, done } = await start(new Chatfold({ ...access(), format: "ai-sdk" }), agent);
    const show = (count) =>
      Promise.all(
        tabs.map((tab) =>
          expect
            .poll(async () => (await pieces(tab)).slice(0, 3))
            .toEqual(["Before", `plan: ${count}`, "After"]),
        ),
      );
    await Promise.all(tabs.map(giveViews));
    for (const [at, held] of gates.entries()) {
      await show(at + 1);
      if (at === 2) await expect.poll(() => tabs[0].locator("[part=progress]").innerText()).toBe("Half way");
      held.open();
    }
    await done;
    await tabs[1].reload();
    await giveViews(tabs[1]);
    await show(3);
  });

  test("the page draws an activity, and leaves one without a view to the panel", async () => {
    const held = gate();
    const activity = (activityType) => ({
      type: "ACTIVITY_SNAPSHOT",
      messageId: activityType,
      activityType,
      content: { done: 1 },
    });
    const run = { threadId: "t", runId: "r" };
    const patch = [{ op: "replace", path: "/done", value: 2 }];
    const agent = sending(
      { type: "RUN_STARTED", ...run },
      activity("plan"),
      activity("other"),
      held,
      { type: "ACTIVITY_DELTA", messageId: "plan", activityType: "plan", patch },
      { type: "RUN_FINISHED", ...run },
    );
    const { tabs } = await start(new Chatfold({ ...access(), format: "ag-ui" }), agent);
    await Promise.all(tabs.map(giveViews));
    await expect.poll(() => pieces(tabs[0])).toEqual(["plan: 1", expect.stringContaining("other")]);
    held.open();
    for (const tab of tabs)
      await expect.poll(() => pieces(tab)).toEqual(["plan: 2", expect.stringContaining("other")]);
  });
});
