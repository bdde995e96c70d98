// The panel, a real agent under `handle`, and a server, while things go wrong between them.
import { randomUUID } from "node:crypto";
import { createAgent, humanInTheLoopMiddleware } from "langchain";
import { describe, expect, test } from "vitest";
import { ChatfoldSaver } from "../../src/langgraph/index.ts";
import { call, gate, inTurn, openAi } from "../langgraph/models.mjs";
import { toolOf } from "../langgraph/turns.mjs";
import { skipBrowser } from "../support/index.mjs";
import { Application, composerOf, send, statusOf } from "./application.mjs";
import { button, texts, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("a panel on a real agent", () => {
  const stage = useStage();
  const hasStatus = (page, status) => expect.poll(() => statusOf(page)).toBe(status);

  /** The model gives these replies. Its tool needs approval. */
  async function startAgent(...replies) {
    const { url, token } = stage.server;
    const thread = randomUUID();
    const world = { deployed: [], runs: [], refusesWrites: false };
    const saver = new ChatfoldSaver({
      url,
      token,
      retries: 0,
      fetch: async (target, request) =>
        world.refusesWrites && /\/(checkpoints|writes)$/.test(target)
          ? new Response("the disk is full", { status: 500 })
          : fetch(target, request),
    });
    const agent = createAgent({
      model: openAi(inTurn(...replies)),
      tools: [toolOf("deploy", ({ to }) => `deployed ${world.deployed.push(to)}`)],
      middleware: [humanInTheLoopMiddleware({ interruptOn: { deploy: true } })],
      checkpointer: saver,
    });
    const app = new Application({ id: (await saver.readerAccess(thread)).workflow });
    app.reply = (action) =>
      saver.handle(agent, thread, action, { onError() {} }).then(
        ({ done }) => {
          world.runs.push(done);
          return { status: 202 };
        },
        ({ status, message }) => ({ status, json: { message } }),
      );
    async function openTab(prepare) {
      const page = await app.embed(stage, { prepare });
      await page.locator("article, .placeholder").first().waitFor();
      return page;
    }
    return Object.assign(world, { saver, thread, workflow: app.chat.id, openTab });
  }

  test("a tab that missed the news cannot approve a newer request", async () => {
    const { openTab, deployed } = await startAgent(
      call("deploy", { to: "staging" }),
      ["Declined."],
      call("deploy", { to: "production" }),
    );
    let held;
    const first = await openTab();
    const second = await openTab((page) =>
      page.routeWebSocket(/subscribe/, (socket) =>
        socket
          .connectToServer()
          .onMessage((text) => (held ? held.push(() => socket.send(text)) : socket.send(text))),
      ),
    );
    await send(first, "Deploy staging");
    await second.locator(".ask", { hasText: "staging" }).waitFor();
    held = [];
    await button(first, "Decline").click();
    await hasStatus(first, "Ready");
    await send(first, "Production instead");
    await first.locator(".ask", { hasText: "production" }).waitFor();

    await button(second, "Approve").click();
    await second.getByText("This request is out of date").waitFor();
    for (const deliver of held) deliver();
    await second.locator(".ask", { hasText: "production" }).waitFor();
    expect(deployed).toEqual([]);
  });

  test("a write that fails in mid-turn shows as failed, also after a reload, and Retry goes on", async () => {
    const rest = gate();
    const world = await startAgent(["Half", rest], ["Whole"]);
    const page = await world.openTab();
    await send(page, "Go");
    await expect.poll(() => texts(page)).toEqual(["Go", "Half"]);
    world.refusesWrites = true;
    rest.open(" lost");
    await hasStatus(page, "Failed");
    const live = await texts(page);
    await page.reload();
    await hasStatus(page, "Failed");
    expect(await texts(page)).toEqual(live);
    expect(await page.locator(".note").innerText()).toMatch(/^The agent failed\.\s+Retry$/);
    expect(await composerOf(page).inputValue()).toBe("");

    world.refusesWrites = false;
    await button(page.locator(".note"), "Retry").click();
    await hasStatus(page, "Ready");
    expect(await texts(page)).toEqual(["Go", expect.stringMatching(/^(Whole|Half lost)$/)]);
  });

  test("deleting a thread in mid-answer ends its run, and leaves nothing in the browser", async () => {
    const { openTab, saver, thread, workflow, runs } = await startAgent(["Half", gate()]);
    const page = await openTab();
    await send(page, "A secret");
    await expect.poll(() => texts(page)).toEqual(["A secret", "Half"]);
    await composerOf(page).fill("Another");
    await saver.deleteThread(thread);
    await page.getByText("or was deleted").waitFor();
    await Promise.all(runs);
    expect(await saver.getTuple({ configurable: { thread_id: thread } })).toBeUndefined();
    expect((await stage.server.fetch("GET", `/${workflow}`)).status).toBe(404);
    expect([await texts(page), await page.evaluate(() => sessionStorage.length)]).toEqual([[], 0]);

    await page.routeWebSocket(/subscribe/, (socket) => socket.close({ code: 1012 }));
    await page.route("**/api/**", (route) => route.abort());
    await page.reload();
    await page.getByText("Can't reach the server").waitFor();
  });
});
