import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { describe, expect, test } from "vitest";
import { button, newPage, useStage } from "../panel/stage.mjs";
import { message, skipBrowser, startChat } from "../support/index.mjs";

const axeScript = createRequire(import.meta.url).resolve("axe-core/axe.min.js");

describe.skipIf(skipBrowser())("<chatfold-list>", () => {
  const stage = useStage();
  const titles = (page) => page.locator(".title").allTextContents();
  const row = (page, title) => page.locator(".row", { hasText: title });

  /** A new owner, with one chat for each title. The last is the newest. */
  async function ownerOf(...titles) {
    const owner = randomUUID();
    const chats = [];
    for (const title of titles) chats.push(await startChat(stage.server, { owner, title }));
    const { token } = await stage.server.request("POST", "/tokens", { owner });
    return { owner, token, chats };
  }

  async function show(page, { token }, attributes = "") {
    const { url } = stage.server;
    await page.goto(stage.hostUrl);
    await page.setContent(`<!doctype html><html lang="en"><title>Host</title>
      <meta name="viewport" content="width=device-width"><body style="margin: 0">
      <script type="module" src="${url}/assets/list.js"></script>
      <main><h1>Host</h1><chatfold-list url="${url}" token="${token}" style="height: 400px" ${attributes}></chatfold-list></main>`);
    return page;
  }

  const open = async (user, attributes, options) =>
    show(await newPage(stage.browser, options), user, attributes);
  const state = (page) => page.locator("chatfold-list").evaluate((list) => list.state);

  async function cutNetwork(page) {
    await page.route("**/api/**", (route) => route.abort());
    await page.routeWebSocket(/subscribe/, (socket) => socket.close({ code: 1012 }));
  }

  /** Does the posted actions as an application would, and returns them. */
  async function serveActions(page, owner) {
    const posted = [];
    await page.route("**/action", async (route) => {
      const action = route.request().postDataJSON();
      const { type, title } = action;
      let { workflow } = action;
      posted.push(action);
      if (title === "forbidden") return route.fulfill({ status: 400, json: { message: "Not that <title>" } });
      if (type === "create") workflow = await stage.server.createWorkflow({ owner });
      if (type === "rename") await stage.server.request("PATCH", `/${workflow}`, { title });
      if (type === "delete") await stage.server.request("DELETE", `/${workflow}`);
      return route.fulfill({ json: { workflow } });
    });
    return posted;
  }

  test("it follows activity, titles and runs without a request, and outlasts a restart", async () => {
    const user = await ownerOf(undefined, "<b>Second</b>");
    const [first] = user.chats;
    const page = await open(user);
    const requests = [];
    page.on("request", (request) => request.url().includes("/api/") && requests.push(request.url()));
    await expect.poll(() => titles(page)).toEqual(["<b>Second</b>", `Chat ${first.id}`]);
    await first.append([message("user", "Plan my trip"), message("tool", "x".repeat(3e6))]);
    await expect.poll(() => titles(page)).toEqual(["Plan my trip", "<b>Second</b>"]);
    expect(JSON.stringify(await state(page)).length).toBeLessThan(1000);
    await stage.server.request("POST", `/${first.id}/runs`, { id: "r", holder: "h" });
    await row(page, "Plan my trip").getByRole("img", { name: "Working" }).waitFor();
    await stage.server.request("POST", `/${first.id}/runs/end`, { run: "r", state: "waiting" });
    await row(page, "Plan my trip").getByRole("img", { name: "Waiting for an answer" }).waitFor();
    expect(requests).toEqual([]);

    await stage.server.restart();
    await stage.server.request("DELETE", `/${first.id}`);
    await expect.poll(() => titles(page)).toEqual(["<b>Second</b>"]);
  });

  test("it pages as one scrolls, shows a chat that moves meanwhile once, and searches all titles", async () => {
    const names = Array.from({ length: 50 }, (_, number) => `Überblick ${number}`);
    const user = await ownerOf(...names);
    const page = await open(user);
    await expect.poll(async () => (await titles(page)).length).toBe(20);
    await user.chats[5].write();
    await expect
      .poll(async () => {
        await page.locator(".scroller").evaluate((scroller) => scroller.scrollTo(0, 1e6));
        return titles(page);
      })
      .toEqual([names[5], ...names.toSpliced(5, 1).reverse()]);

    await page.getByRole("searchbox").fill("üBERBLICK 0");
    await expect.poll(() => titles(page)).toEqual([names[0]]);
    await page.getByRole("searchbox").fill("%");
    await page.getByText("No chats match").waitFor();
  });

  test("its stored copy shows to that owner alone, until it is forgotten", async () => {
    const [ann, bob] = [await ownerOf("Gone", "Ann's"), await ownerOf("Bob's")];
    const page = await open(ann);
    const stored = async () => JSON.stringify(await page.context().storageState({ indexedDB: true }));
    const forget = (options) =>
      page.evaluate(
        `import("${stage.server.url}/assets/client.js").then((client) => client.forget(${JSON.stringify(options)}))`,
      );
    await expect.poll(stored).toContain("Ann's");
    await cutNetwork(page);
    const offline = async (token) => {
      await show(page, { token });
      await page.getByText("Offline").waitFor();
      // The copy is read in a transaction, which one that starts later waits for.
      await forget({ url: stage.hostUrl });
      return titles(page);
    };
    const { token: newToken } = await stage.server.request("POST", "/tokens", {
      owner: ann.owner,
      ttl_seconds: 99,
    });
    expect(await offline(newToken)).toEqual(["Ann's", "Gone"]);
    const expired = `x.${Buffer.from(JSON.stringify({ owner: ann.owner, exp: 1 })).toString("base64url")}.x`;
    for (const token of [bob.token, "x", expired, stage.server.signToken([ann.chats[0].id])]) {
      expect(await offline(token)).toEqual([]);
    }
    await forget({ url: stage.server.url, workflow: ann.chats[0].id });
    expect(await offline(ann.token)).toEqual(["Ann's"]);
    await forget({});
    expect(await stored()).not.toContain("Ann's");
  });

  test("it stores nothing after a sign-out, or when told not to persist", async () => {
    const user = await ownerOf("Private");
    const [signedOut, unpersisted] = [await open(user), await open(user, 'persist="false"')];
    await row(signedOut, "Private").waitFor();
    await signedOut.evaluate(
      `import("${stage.server.url}/assets/client.js").then((client) => client.forget())`,
    );
    await user.chats[0].append([message("agent", "Later")]);
    for (const page of [signedOut, unpersisted]) {
      await row(page, "Later").waitFor();
      expect(JSON.stringify(await page.context().storageState({ indexedDB: true }))).not.toContain("Private");
    }
  });

  test("a keyboard opens, creates, renames and deletes", async () => {
    const user = await ownerOf("Old", "New");
    const [old] = user.chats;
    const page = await open(user, 'action="/action"');
    const posted = await serveActions(page, user.owner);
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const focused = () =>
      page
        .locator("chatfold-list :focus")
        .innerText({ timeout: 1000 })
        .catch(() => "");
    await row(page, "Old").waitFor();
    await press("Tab", "Tab", "Tab", "Tab", "ArrowDown", "Enter");
    expect(await row(page, "Old").getAttribute("aria-current")).toBe("page");

    await press("F2");
    await page.keyboard.type("forbidden\n");
    await page.getByRole("alert").getByText("Not that <title>").waitFor();
    await press("Escape", "F2");
    await page.keyboard.type("Renamed");
    await old.write(); // which moves the row while it is being renamed
    await expect.poll(async () => (await state(page)).chats[0].id).toBe(old.id);
    await press("Enter");
    await expect.poll(focused).toContain("Renamed");

    await press("Delete", "Enter"); // Cancel has the focus
    await press("Delete", "Tab", "Enter");
    await expect.poll(() => titles(page)).toEqual(["New"]);
    await expect.poll(focused).toContain("New");

    await button(page, "New chat").click();
    await page.locator("[aria-current]", { hasText: "No messages yet" }).waitFor();
    const id = expect.any(String);
    expect(posted.slice(1)).toEqual([
      { type: "rename", workflow: old.id, title: "Renamed", id },
      { type: "delete", workflow: old.id, id },
      { type: "create", id },
    ]);
  });

  test("no action is dropped while a slow rename is under way, and renames keep their order", async () => {
    const user = await ownerOf("Doomed", "Slow", "Slow and doomed");
    const page = await open(user, 'action="/action"');
    const posted = await serveActions(page, user.owner);
    let release;
    const released = new Promise((resolve) => {
      release = resolve;
    });
    await page.route("**/action", async (route) => {
      if (route.request().postDataJSON().title === "Late") await released;
      return route.fallback();
    });
    async function rename(before, ...titles) {
      await button(page, `Rename ${before}`).click();
      for (const title of titles) {
        await page.getByLabel("Title").fill(title);
        await page.keyboard.press("Enter");
      }
    }
    async function remove(title) {
      await button(page, `Delete ${title}`).click();
      await button(page, "Delete").click();
    }
    await rename("Slow", "Late", "Late", "Slow");
    await remove("Doomed");
    await expect.poll(() => titles(page)).toEqual(["Slow and doomed", "Slow"]);
    await rename("Slow and doomed", "Late");
    await page.keyboard.press("Escape");
    await button(page, "Delete Slow and doomed").click();
    release();
    await expect.poll(() => posted).toHaveLength(4);
    await button(page, "Delete").click(); // whose question the end of the rename has not closed
    await expect.poll(() => titles(page)).toEqual(["Slow"]);
    const renames = posted.filter(({ workflow }) => workflow === user.chats[1].id);
    expect(renames.map(({ title }) => title)).toEqual(["Late", "Slow"]);
  });

  test("a double click or a held Enter makes one chat, however fast the reply", async () => {
    const user = await ownerOf("First");
    const page = await open(user, 'action="/action"');
    const posted = await serveActions(page, user.owner);
    const isOpen = (count) =>
      expect
        .poll(async () => [posted.length, await page.locator("li:first-child [aria-current]").count()])
        .toEqual([count, 1]);
    await button(page, "New chat").click();
    await isOpen(1);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await page.keyboard.down("Enter");
    await expect.poll(() => titles(page)).toHaveLength(3);
    await isOpen(2);
    await page.keyboard.down("Enter");
    await button(page, "Delete First").click();
    await button(page, "Delete").click();
    await expect.poll(() => posted.at(-1).type).toBe("delete");
    expect(posted.map(({ type }) => type)).toEqual(["create", "create", "delete"]);
  });

  test("cancelling an action's event cancels its post, and the words can be replaced", async () => {
    const user = await ownerOf("Kept");
    const page = await open(user, 'action="/action"');
    const posted = await serveActions(page, user.owner);
    await page.locator("chatfold-list").evaluate((list) => {
      list.words = { deleteChat: (title) => `${title} löschen`, delete: "Löschen" };
      document.addEventListener("chatfold-delete", (event) => {
        window.heard = event.detail;
        event.preventDefault();
      });
    });
    await button(page, "Kept löschen").click();
    await button(page, "Löschen").click();
    await row(page, "Kept").waitFor();
    expect(await page.evaluate(() => heard)).toEqual({ workflow: user.chats[0].id });
    expect(posted).toEqual([]);
  });

  test("a token function's change of user replaces the rows, and a refused token empties them", async () => {
    const [ann, bob] = [await ownerOf("Ann's"), await ownerOf("Bob's")];
    const { token: brief } = await stage.server.request("POST", "/tokens", {
      owner: ann.owner,
      ttl_seconds: 4,
    });
    const page = await open({ token: "" });
    await page.locator("chatfold-list").evaluate((list, token) => {
      window.token = token;
      list.token = () => window.token;
    }, brief);
    await page.evaluate((token) => setTimeout(() => Object.assign(window, { token })), bob.token);
    await expect.poll(() => titles(page)).toEqual(["Bob's"]);
    await page.locator("chatfold-list").evaluate((list) => list.setAttribute("token", "wrong"));
    await page.getByText("can't be shown").waitFor();
    expect(await state(page)).toMatchObject({ chats: [], error: { kind: "unauthorized" } });
  });

  test("after a token function's tokens were refused, it comes back with the next good one", async () => {
    const { token } = await ownerOf("Back");
    const page = await open({ token: "" }, 'editable="false"');
    await page.locator("chatfold-list").evaluate((list) => {
      list.token = () => window.token ?? "signed-out";
    });
    await page.getByText("can't be shown").waitFor();
    await page.evaluate((token) => void Object.assign(window, { token }), token);
    await row(page, "Back").waitFor();
    expect(await page.getByRole("status").innerText()).toBe("");
    expect(await button(page, "New chat").count()).toBe(0);
  });

  test("where no socket opens, it fetches the list", async () => {
    const user = await ownerOf("Fetched");
    const page = await newPage(stage.browser);
    await page.addInitScript(() => delete window.WebSocket);
    await show(page, user);
    await row(page, "Fetched").waitFor();
    expect((await state(page)).connection).toBe("polling");
  });

  test.each([
    ["light", {}],
    ["dark", { viewport: { width: 320, height: 600 }, isMobile: true, hasTouch: true }],
  ])("axe finds nothing, and nothing overflows, in %s mode", async (colorScheme, device) => {
    const user = await ownerOf("x".repeat(300), "مرحبا بالعالم", "Third");
    await user.chats[0].append([message("agent", "A long answer. ".repeat(40))], {
      channels: { status: "running" },
    });
    const attributes = `editable href="/chats/{workflow}" workflow="${user.chats[2].id}"`;
    const page = await open(user, attributes, { colorScheme, ...device });
    await page.addScriptTag({ path: axeScript });
    for (const step of [undefined, /^Rename Third/, /^Delete xxx/]) {
      await (step ? page.getByRole("button", { name: step }).click() : row(page, "Third").waitFor());
      const { violations } = await page.evaluate(() => axe.run());
      expect(violations.map(({ id, nodes }) => [id, nodes[0].html])).toEqual([]);
      expect(await page.locator(".scroller").evaluate((frame) => frame.scrollWidth - frame.clientWidth)).toBe(
        0,
      );
    }
  });
});
