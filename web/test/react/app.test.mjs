import { randomUUID } from "node:crypto";
import { createAgent } from "langchain";
import { describe, expect, onTestFinished, test } from "vitest";
import { ChatfoldSaver } from "../../src/langgraph/index.ts";
import { call, gate, inTurn, openAi } from "../langgraph/models.mjs";
import { toolOf } from "../langgraph/turns.mjs";
import { DOUBTFUL } from "../panel/samples.mjs";
import { button, explainLoss, newPage } from "../panel/stage.mjs";
import { API, skipBrowser, startChat, startRun, startServer } from "../support/index.mjs";
import { useHost } from "./host.mjs";

describe.skipIf(skipBrowser())("the hooks and assistant-ui, under StrictMode", () => {
  const host = useHost("app.jsx");

  /** A new user's page, with a new chat open. The model gives these replies. */
  async function open(replies, tools = [], options = {}) {
    const owner = randomUUID();
    const saver = new ChatfoldSaver({ url: host.server.url, token: host.server.token });
    const model = openAi(inTurn(...replies));
    const agent = createAgent({ model, tools, checkpointer: saver });
    host.handle = (action) => saver.handleFor(owner, agent, action, options);
    const page = await newPage(host.browser);
    const sockets = [];
    page.on("websocket", (socket) => sockets.push(socket));
    const { token } = await saver.ownerAccess(owner);
    await page.goto(host.address({ token }));
    await button(page, "New chat").click();
    await page.locator("[data-connection=live]").waitFor();
    return {
      page,
      model,
      openSockets: () => sockets.filter((socket) => !socket.isClosed()).length,
      shows: (...said) => expect.poll(() => page.locator(".said").allTextContents()).toEqual(said),
      ends: (state) => page.locator(`[data-run=${state}]`).waitFor(),
      async type(label, text) {
        await page.getByLabel(label).fill(text);
        await page.keyboard.press("Enter");
      },
    };
  }

  test("an answer streams, calls a tool and is stopped", async () => {
    const weather = gate();
    const { page, type, shows, ends } = await open(
      [call("weather", { city: "Oslo" }), ["It is ", "cold", gate()]],
      [toolOf("weather", () => weather)],
    );
    await type("Message", "Weather?");
    await shows("Weather?", "weather(Oslo) = …; ");
    weather.open("-3");
    await shows("Weather?", "weather(Oslo) = -3; It is cold");
    await button(page, "Stop").click();
    await ends("stopped");
    await shows("Weather?", "weather(Oslo) = -3; It is cold");
    expect(await button(page, "Stop").isDisabled()).toBe(true);
  });

  test("feedback on an answer is saved, and shows after a reload, but not if it was refused", async () => {
    const held = gate();
    const { page, type, shows, ends } = await open([["One", held]]);
    const pressed = () => page.locator("[data-submitted]").count();
    await type("Message", "Count");
    await shows("Count", "One");
    await button(page, "Bad").click();
    await expect.poll(pressed).toBe(0);
    held.open("");
    await ends("finished");
    await page.route("**/action", (route) => route.abort(), { times: 1 });
    await button(page, "Bad").click();
    await page.getByRole("status").getByText("0").waitFor();
    await expect.poll(pressed).toBe(0);
    await button(page, "Bad").click();
    await expect
      .poll(() => host.server.request("GET", "/feedback"))
      .toMatchObject([{ score: -1, comment: null }]);
    await page.reload();
    await button(page, "Count").click();
    await page.locator("[data-submitted]", { hasText: "Bad" }).waitFor();
  });

  test("the list searches, pins, archives and shares, and keeps its search through a refused token", async () => {
    const { page, type, ends } = await open([["Go by ferry"]]);
    await type("Message", "Zanzibar?");
    await ends("finished");
    const [id, other] = await page.evaluate(async () => [list.chats[0].id, await list.create()]);
    const lists = (...rows) => expect.poll(() => page.evaluate(() => list.chats)).toMatchObject(rows);
    await page.evaluate((id) => list.pin(id), id);
    await lists({ id, pinned: true }, { id: other });
    await page.evaluate((id) => list.archive(id), id);
    await lists({ id: other });
    await page.getByLabel("Search").fill("ferr");
    await lists({ id, archived: true, match: { snippet: "Go by ferry" } });

    const [kept, revoked] = await page.evaluate((id) => Promise.all([list.share(id), list.share(id)]), id);
    await page.evaluate(([id, share]) => list.unshare(id, share), [id, revoked.id]);
    const statusOf = async ({ token }) =>
      (await fetch(`${host.server.url}${API}/${id}`, { headers: { authorization: `Bearer ${token}` } }))
        .status;
    expect([await statusOf(kept), await statusOf(revoked)]).toEqual([200, 404]);

    await page.addInitScript(() => Object.assign(window, { badListToken: "wrong" }));
    await page.reload();
    await page.waitForFunction(() => window.list?.error);
    await page.getByLabel("Search").fill("ferr");
    await page.evaluate((other) => list.followTitles([other]), other);
    await page.evaluate(() => delete window.badListToken);
    await lists({ id, shared: true });
    await page.evaluate((id) => list.unshare(id), id);
    await expect.poll(() => page.evaluate(() => list.chats.map(({ shared }) => shared))).toEqual([undefined]);
    await expect.poll(() => page.evaluate(() => list.titles)).toMatchObject([{ id: other }]);
  });

  test("a cut-off answer, and calls whose outcome is unknown, say so", async () => {
    const shortLease = await startServer({ args: ["--allow-origin", host.origin, "--run-lease", "1s"] });
    onTestFinished(() => shortLease.close());
    const chat = await startChat(shortLease);
    await shortLease.request("PATCH", `/${chat.id}`, { owner: "ann", title: "Old" });
    await chat.append(DOUBTFUL);
    await (await startRun(chat)).change({ draft: "d", running: { type: "tool", name: "deploy", id: "c3" } });
    const { token } = await shortLease.request("POST", "/tokens", { owner: "ann" });
    const page = await newPage(host.browser);
    await explainLoss(page, "It had called deploy.");
    await page.goto(`${host.origin}/?${new URLSearchParams({ url: shortLease.url, token })}`);
    await button(page, "Old").click();
    await page.locator("[data-run=lost]").waitFor();
    expect(await page.locator(".said").allTextContents()).toEqual([
      "Tell me all",
      "It began in[Cut off at the length limit]",
      "Go on",
      "migrate() = Outcome unknown; ",
      "Ship it",
      "build() = built; deploy(Oslo) = Outcome unknown; notify() = Outcome unknown; ",
    ]);
    expect(await page.locator(".error").allTextContents()).toEqual(["It had called deploy."]);
  });

  test("regenerating and editing make attempts, and an earlier one can be continued", async () => {
    const { page, type, shows, ends } = await open([["One"], ["Two"], ["Three"], ["Four"]]);
    const attempts = (...numbers) =>
      expect.poll(() => page.locator("output").allTextContents()).toEqual(numbers);
    await type("Message", "Count");
    await shows("Count", "One");
    await ends("finished");
    await button(page, "Regenerate").click();
    await shows("Count", "Two");
    await attempts("2/2");
    await ends("finished");

    await button(page, "Previous").click();
    await shows("Count", "One");
    await attempts("1/2");
    await type("Message", "More");
    await shows("Count", "One", "More", "Three");
    await ends("finished");

    await button(page, "Edit").first().click();
    await type("New text", "Again");
    await shows("Again", "Four");
    await attempts("2/2");
    await ends("finished");
    await button(page, "Previous").click();
    await shows("Count", "One", "More", "Three");
    await attempts("1/2", "1/2");
  });

  test("a file is sent, and stays with its message through an edit", async () => {
    const { page, type, shows, ends, model } = await open([["Read"], ["Read again"]]);
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Attach").click()]);
    await chooser.setFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("Its words") });
    await type("Message", "See");
    await shows("See", "Read");
    await ends("finished");
    await button(page, "Edit").click();
    expect(await page.getByLabel("New text").inputValue()).toBe("See");
    await type("New text", "Look");
    await shows("Look", "Read again");
    expect(await page.locator("cite").allTextContents()).toEqual(["a.txt"]);
    expect(model.requests.map((request) => JSON.stringify(request).includes("Its words"))).toEqual([
      true,
      true,
    ]);
  });

  test("text that is refused goes back into its composer", async () => {
    const { page, type, shows, ends } = await open([["Hello"]]);
    await type("Message", "Hi");
    await shows("Hi", "Hello");
    await ends("finished");
    await page.route("**/action", (route) => route.fulfill({ status: 503 }));
    await Promise.all([page.waitForResponse("**/action"), type("Message", "Keep me")]);
    await expect.poll(() => page.getByLabel("Message").inputValue()).toBe("Keep me");
    expect(await page.locator("p[role=status]").innerText()).toBe("503");
    await button(page, "Edit").click();
    await Promise.all([page.waitForResponse("**/action"), type("New text", "Me too")]);
    await expect.poll(() => page.getByLabel("New text").inputValue()).toBe("Me too");
  });

  test("a failed run says so in a sentence", async () => {
    const down = Promise.reject(new Error("the provider is down"));
    down.catch(() => {});
    const { page, type, ends } = await open([[down]], [], { onError() {} });
    await type("Message", "Hi");
    await ends("failed");
    expect(await page.locator(".error").allTextContents()).toEqual(["The agent failed."]);
  });

  test("a chat whose tokens are refused comes back with the next good one", async () => {
    const { page } = await open([]);
    await page.evaluate(() => void Object.assign(window, { badToken: "bad" }));
    await button(page, "New chat").click();
    await page.locator("[data-error=unauthorized]").waitFor();
    await page.evaluate(() => delete window.badToken);
    await page.locator("[data-connection=live]:not([data-error])").waitFor();
  });

  test("the list is live, each hook holds one socket, and none outlives its component", async () => {
    const { page, type, shows, openSockets } = await open([["Hello"]]);
    const titles = (...all) =>
      expect.poll(() => page.locator("nav :first-child").allTextContents()).toEqual(all);
    await type("Message", "First");
    await shows("First", "Hello");
    await button(page, "New chat").click();
    await titles("Untitled", "First");
    await shows();
    await button(page, "Rename").first().click();
    await page.getByLabel("Search").fill("renamed");
    await titles("Renamed");
    await button(page, "Delete").click();
    await titles();
    await page.getByLabel("Search").fill("");
    await button(page, "First").click();
    await shows("First", "Hello");

    await expect.poll(openSockets).toBe(2);
    await page.evaluate(() => root.unmount());
    await expect.poll(openSockets).toBe(0);
  });
});
