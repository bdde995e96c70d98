import { describe, expect, test } from "vitest";
import { message, skipBrowser } from "../support/index.mjs";
import { button, inView, numbered, total, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("the windowed list", () => {
  const stage = useStage();
  const row = (page, number) => page.locator("article", { hasText: `message ${number}.` });
  const gapAtEnd = (page) =>
    page.locator(".scroller").evaluate((list) => list.scrollHeight - list.clientHeight - list.scrollTop);

  async function expectAtEnd(page, number) {
    await expect.poll(() => inView(row(page, number))).toBe(true);
    await expect.poll(() => gapAtEnd(page)).toBeLessThan(2);
  }

  /** The first row in view and its offset, once they have been the same for ten frames. */
  const place = (page) =>
    page.locator(".scroller").evaluate(async (list) => {
      let last;
      for (let still = 0; still < 10; still++) {
        await new Promise(requestAnimationFrame);
        const { top } = list.getBoundingClientRect();
        const first = [...list.querySelectorAll("article")].find(
          (each) => each.getBoundingClientRect().bottom > top,
        );
        const now = `${first?.querySelector(".prose").textContent} at ${Math.round(first?.getBoundingClientRect().top)}`;
        if (now !== last) still = 0;
        last = now;
      }
      return last;
    });

  async function scrollUp(page, pixels) {
    await page.locator(".scroller").hover();
    await page.mouse.wheel(0, -pixels);
    await button(page, "Jump to the newest message").waitFor();
    return place(page);
  }

  test("8,010 messages open at the newest, with under 200 in the DOM wherever one scrolls", async () => {
    const page = await stage.show(await stage.chat(numbered(8010)));
    await expectAtEnd(page, 8009);
    expect(await total(page)).toBe(8010);
    expect(await row(page, 8009).getAttribute("aria-posinset")).toBe("8010");
    for (const share of [0.5, 0]) {
      await page.locator(".scroller").evaluate((list, to) => list.scrollTo(0, list.scrollHeight * to), share);
      await place(page);
      const boxes = await page
        .locator("article")
        .evaluateAll((rows) => rows.map((each) => each.getBoundingClientRect().toJSON()));
      expect(boxes.length).toBeLessThan(200);
      expect(boxes.slice(1).filter((box, above) => Math.abs(box.top - boxes[above].bottom) > 1)).toEqual([]);
    }
    expect(await inView(row(page, 0))).toBe(true);
  });

  test("at the end it follows new messages, a fork, and a panel that shrinks", async () => {
    const chat = await stage.chat(numbered(60));
    const fork = chat.head;
    const page = await stage.show(chat);
    await chat.append(numbered(40, 60));
    await expectAtEnd(page, 99);
    await chat.append([message("agent", `message 100.${"\n\ntall".repeat(80)}`)]);
    await expectAtEnd(page, 100);
    await chat.append(numbered(1, 500), { parent: fork });
    await expectAtEnd(page, 500);
    await page
      .locator("chatfold-panel")
      .evaluate((panel) => Object.assign(panel.style, { height: "250px", width: "200px" }));
    await expectAtEnd(page, 500);
  });

  test("further up it keeps its place, and offers the way down", async () => {
    const chat = await stage.chat(numbered(200));
    const page = await stage.show(chat);
    await expectAtEnd(page, 199);
    const before = await scrollUp(page, 3000);
    await chat.append(numbered(5, 200));
    await expect.poll(() => total(page)).toBe(205);
    expect(await place(page)).toBe(before);

    await button(page, "New messages").click();
    await expectAtEnd(page, 204);
    await chat.append(numbered(1, 205));
    await expectAtEnd(page, 205);
  });

  test("it keeps its place when the whole history replaces a first visit's preview", async () => {
    let release;
    const released = new Promise((resolve) => {
      release = resolve;
    });
    const page = await stage.embed(await stage.chat(numbered(500)), {
      prepare: (fresh) =>
        fresh.routeWebSocket(/subscribe/, (socket) => {
          socket.connectToServer().onMessage((update) => released.then(() => socket.send(update)));
        }),
    });
    await expectAtEnd(page, 499);
    expect(await total(page)).toBe(-1);
    const before = await scrollUp(page, 400);
    release();
    await expect.poll(() => total(page)).toBe(500);
    expect(await place(page)).toBe(before);
  });

  test("rows that turn out taller or shorter than guessed do not jolt an upward scroll", async () => {
    const page = await stage.show(await stage.chat(numbered(200)));
    await expectAtEnd(page, 199);
    const moves = await page.locator(".scroller").evaluate(async (list) => {
      const seen = new Set();
      for (let step = 0; step < 25; step++) {
        const watched = list.getRootNode().elementFromPoint(450, 200).closest("article");
        const before = watched.getBoundingClientRect().top;
        list.scrollTop -= 150;
        for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
        seen.add(Math.round(watched.getBoundingClientRect().top - before));
      }
      return [...seen];
    });
    expect(moves).toEqual([150]);
  });

  test("in a chat too high for a browser, scrolling passes every row without a jolt", async () => {
    const chat = await stage.chat(
      Array.from({ length: 80_000 }, (_, number) =>
        message("agent", `message ${number}.`, { message_id: number }),
      ),
    );
    const page = await stage.show(chat, {
      viewport: { width: 900, height: 1600 },
      attributes: 'style="height: 1500px"',
    });
    await expectAtEnd(page, 79_999);
    await page.locator(".scroller").evaluate((list) => list.scrollTo(0, list.scrollHeight / 2));
    await place(page);
    // Far enough each way that the window of rows that are laid out has to move.
    const moves = await page.locator(".scroller").evaluate(async (list) => {
      const seen = new Set();
      for (const by of [...Array(30).fill(-1000), ...Array(26).fill(1300)]) {
        const watched = list
          .getRootNode()
          .elementFromPoint(450, by < 0 ? 100 : 1450)
          .closest("article");
        const before = watched.getBoundingClientRect().top;
        list.scrollTop += by;
        for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
        seen.add(Math.round(before - watched.getBoundingClientRect().top));
      }
      return [...seen];
    });
    expect(moves).toEqual([-1000, 1300]);
    for (const [key, number] of [
      ["Home", 0],
      ["End", 79_999],
    ]) {
      await page.locator(".scroller").press(key);
      await expect.poll(() => inView(row(page, number))).toBe(true);
    }
  });

  test("the arrows stay under the pointer when a longer attempt is shown", async () => {
    const chat = await stage.chat(numbered(50));
    const fork = chat.head;
    await chat.append(numbered(40, 100));
    await chat.append(numbered(2, 200), { parent: fork });
    const page = await stage.show(chat);
    await expectAtEnd(page, 201);
    const arrow = button(page, "Previous attempt");
    const { y } = await arrow.boundingBox();
    await arrow.click();
    await row(page, 100).locator(":focus").waitFor();
    await place(page);
    expect((await arrow.first().boundingBox()).y).toBeCloseTo(y, -1);
  });

  test("an open tool call is still open after scrolling away and back", async () => {
    const tool = message("tool", "Ran it", { tool_info: { tool_response: "the output" } });
    const page = await stage.show(await stage.chat([...numbered(200), tool]));
    await page.locator("summary").click();
    await page.getByText("the output").waitFor();
    await page.keyboard.press("Home");
    await page.locator("article:focus").waitFor();
    await page.mouse.wheel(0, 2000);
    await page.locator("summary").waitFor({ state: "detached" });
    await button(page, "Jump to the newest message").click();
    await expect.poll(() => inView(page.getByText("the output"))).toBe(true);
  });

  test("the keyboard moves through messages, and scrolling keeps the focus", async () => {
    const page = await stage.show(await stage.chat(numbered(300)));
    const focused = () => page.locator("article:focus").getAttribute("aria-posinset");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Tab");
    for (const [key, position] of Object.entries({ Home: "1", PageDown: "2", End: "300", PageUp: "299" })) {
      await page.keyboard.press(key);
      await expect.poll(focused).toBe(position);
      expect(await inView(page.locator("article:focus"))).toBe(true);
    }
    await scrollUp(page, 10_000);
    expect(await focused()).toBe("299");
  });

  describe("search", () => {
    const count = (page) => page.locator("output").innerText();
    /** The marked texts that can be seen. */
    const marked = (page) =>
      page.locator("chatfold-panel").evaluate(({ shadowRoot }) =>
        [...CSS.highlights.get("chatfold-match")]
          .filter((range) => {
            const { x, y, height } = range.getBoundingClientRect();
            return shadowRoot.elementFromPoint(x + 1, y + height / 2)?.contains(range.startContainer);
          })
          .map(String),
      );

    test("reaches every message, inside folded and cut tool calls too", async () => {
      const tool_response = `${"filler\n".repeat(3000)}a NEEDLE (1)\n${"filler\n".repeat(100)}`;
      const chat = await stage.chat([
        message("agent", "The first needle (1)"),
        ...numbered(300),
        message("tool", "Listed", { tool_info: { tool_response } }),
        ...numbered(300, 300),
      ]);
      const page = await stage.show(chat);
      await page.locator(".scroller").press("ControlOrMeta+f");
      await page.locator("input:focus").fill("Needle (1");
      await expect.poll(() => count(page)).toBe("2 of 2");
      await expect.poll(() => marked(page)).toEqual(["NEEDLE (1"]);
      await page.keyboard.press("Enter");
      await expect.poll(() => count(page)).toBe("1 of 2");
      await expect.poll(() => marked(page)).toEqual(["needle (1"]);

      await chat.append([message("user", "One more needle (1)")]);
      await expect.poll(() => count(page)).toBe("1 of 3");
      expect(await marked(page)).toEqual(["needle (1"]);

      await page.getByRole("searchbox").fill("nowhere");
      await expect.poll(() => count(page)).toBe("No matches");
      await page.getByRole("searchbox").fill("message 7.");
      await expect.poll(() => marked(page)).toEqual(["message 7."]);
      await page.keyboard.press("Escape");
      await expect.poll(() => marked(page)).toEqual([]);
      await page.locator("article:focus", { hasText: "message 7." }).waitFor();
    });
  });
});
