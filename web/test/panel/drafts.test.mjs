import { describe, expect, test } from "vitest";
import { message, skipBrowser, startRun } from "../support/index.mjs";
import { RICH_MARKDOWN, withParts } from "./samples.mjs";
import { button, inView, numbered, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("drafts", () => {
  const stage = useStage();
  const lastProse = (page) => page.locator("article .prose").last();

  async function streaming(entries = [message("user", "Go")], options = {}) {
    const chat = await stage.chat(entries);
    const page = await stage.show(chat, options);
    const run = await startRun(chat);
    const finish = async (entry, draft = "one") => {
      await chat.append([{ ...entry, chatfold: { ...entry.chatfold, draft } }]);
      await run.change({ draft, drop: true });
      await page.locator("article[aria-busy=true]").waitFor({ state: "detached" });
    };
    return { chat, page, run, finish };
  }

  test("the message takes over its draft's elements and place, and is announced once", async () => {
    const { page, run, finish } = await streaming(numbered(31));
    await page.locator(".announcer").evaluate((announcer) => {
      window.heard = [];
      new MutationObserver(() => heard.push(announcer.textContent)).observe(announcer, {
        characterData: true,
        childList: true,
        subtree: true,
      });
    });
    await run.change({ draft: "one", part: 0, type: "reasoning", text: "Let me see" });
    await page.locator("summary", { hasText: /Thinking\s+Let me see/ }).waitFor();
    for (const text of ["It is ", "**four**."])
      await run.change({ draft: "one", part: 1, type: "text", text });
    const word = await page.locator("strong", { hasText: "four" }).elementHandle();
    const before = await word.boundingBox();

    await finish(
      withParts("agent", [
        { type: "reasoning", text: "Let me see" },
        { type: "text", text: "It is **four**." },
      ]),
    );
    expect(await word.boundingBox()).toEqual(before);
    expect(await page.getByText("It is").allInnerTexts()).toEqual(["It is four.", "Agent: It is four."]);
    expect(await page.evaluate(() => heard)).toEqual(["Agent: It is four."]);
  });

  test("a tool call shows as it is written, then as running, then with its result", async () => {
    const { chat, page, run, finish } = await streaming();
    const lines = async () =>
      (await page.locator("summary").allInnerTexts()).map((line) => line.replace(/\s+/g, " "));
    await run.change({
      draft: "one",
      part: 0,
      type: "tool_call",
      name: "deploy",
      id: "call",
      text: '{"to":"sta',
    });
    await expect.poll(lines).toEqual(['{"to":"sta deploy']);
    const { y } = await page.locator("summary").boundingBox();

    const tool_calls = [{ id: "call", name: "deploy", args: { to: "staging" } }];
    await finish(withParts("agent", [], { content: "Calling `deploy`", tool_info: { tool_calls } }));
    expect(await lines()).toEqual(['{"to":"staging"} deploy']);
    expect((await page.locator("summary").boundingBox()).y).toBe(y);

    await run.change(
      { draft: "two", running: { type: "tool", name: "deploy", id: "call" } },
      { draft: "three", running: { type: "subgraph", name: "checker" } },
    );
    await expect.poll(lines).toEqual(["deploy Running", "checker Running"]);
    expect((await page.locator("summary").first().boundingBox()).y).toBe(y);
    await chat.append([
      message("tool", "Done", { tool_info: { name: "deploy" }, chatfold: { draft: "two" } }),
    ]);
    await expect.poll(lines).toEqual(["Done deploy", "checker Running"]);
  });

  test("half-arrived Markdown looks as it will", async () => {
    const { page, run } = await streaming();
    const steps = [
      ["Use **bol", "Use bol", "strong"],
      ["d** and `co", "Use bold and co", "code"],
      ["de` in [docs](https://exa", "Use bold and code in docs", "p"],
      ["mple.com).\n-", "Use bold and code in docs.", "a"],
      [" item\n\n| a | b |\n|-", "item", "li"],
      ["-|--|\n| 1 | **2", "ab12", "td strong"],
      ["** |\n\n```js\nlet x;\n``", "let x;", "pre"],
    ];
    for (const [text, ending, selector] of steps) {
      await run.say("one", text);
      await page.locator(`.draft ${selector}`).waitFor();
      await expect
        .poll(async () => (await lastProse(page).textContent()).trim().slice(-ending.length), {
          timeout: 5000,
        })
        .toBe(ending);
    }
  });

  test.each([
    ["stopped", "H$_2$O is **very", "strong"],
    ["truncated", "Run `very", "code"],
    ["failure", "See *very", "em"],
  ])("an answer that ends as %s in mid-markup looks as its draft did", async (status, text, tag) => {
    const { page, run, finish } = await streaming();
    await run.say("one", text);
    const shown = async () => {
      await expect
        .poll(() => lastProse(page).locator(tag).allTextContents(), { timeout: 5000 })
        .toEqual(["very"]);
      expect(await lastProse(page).textContent()).toMatch(/^[^*`]* very$/);
    };
    await shown();
    await finish(message("agent", text, { status }));
    await shown();
    await page.reload();
    await shown();
    await button(page, "Search").click();
    await page.getByRole("searchbox").fill(" very");
    await page.getByText("1 of 1").waitFor();
  });

  test.each([
    ["the answer", "needle"],
    ["the question", "message 30."],
    ["a row far above", "message 4."],
  ])("a search's match in %s stays in view while the answer grows", async (_, query) => {
    const { page, run } = await streaming(numbered(31));
    await run.say("one", "A needle.\n\n");
    await button(page, "Search").click();
    await page.getByRole("searchbox").fill(query);
    await page.getByText("1 of 1").waitFor();
    const match = page.locator(".prose").getByText(query);
    await expect.poll(() => inView(match)).toBe(true);
    for (let count = 0; count < 30; count++) await run.say("one", "Filler.\n\n");
    await run.say("one", `${query} again`);
    await page.getByText("1 of 2").waitFor();
    expect(await inView(match.first())).toBe(true);

    await page.locator(".jump").click();
    await run.say("one", `${"\n\nFiller.".repeat(30)}\n\nThe end`);
    await expect.poll(() => inView(page.getByText("The end"))).toBe(true);
  });

  test("an answer that streamed in is drawn as a reload draws it, and whole", async () => {
    const { page, run, finish } = await streaming();
    const text = `${RICH_MARKDOWN}\n\n${"A long paragraph. ".repeat(40)}\n\n`.repeat(16).concat("The end");
    for (let at = 0; at < text.length; at += 347) await run.say("one", text.slice(at, at + 347));
    const drawn = async () => {
      await page.getByText("The end").first().waitFor();
      await expect
        .poll(() => page.locator(".formula:not(:has(math)), pre:not(:has(.hljs-keyword))").count())
        .toBe(0);
      return (await lastProse(page).innerHTML()).replace(/<!--.*?-->/g, "");
    };
    const asDraft = await drawn();
    await finish(message("agent", text));
    expect(await drawn()).toBe(asDraft);
    await page.reload();
    expect(await drawn()).toBe(asDraft);
  });

  test("after a reload a very long answer is whole, at its end, and can be searched and copied from afar", async () => {
    const lines = Array.from({ length: 900 }, (_, number) =>
      `Line ${number}. ${"Words. ".repeat(10)}`.trim(),
    );
    const chat = await stage.chat([
      message("user", "Go"),
      message("agent", lines.join("\n\n"), { chatfold: { draft: "one" } }),
    ]);
    const page = await stage.show(chat, { permissions: ["clipboard-read"] });
    await expect.poll(() => page.locator(".agent p").allTextContents()).toEqual(lines);
    await expect.poll(() => inView(page.getByText("Line 899."))).toBe(true);

    await chat.append(numbered(40));
    await page.getByText("Line 899.").waitFor({ state: "detached" });
    await page.locator(".scroller").press("ControlOrMeta+a");
    await page.keyboard.press("ControlOrMeta+c");
    const copied = await page.evaluate(() => navigator.clipboard.readText());
    expect(copied.match(/Line.*/g)).toEqual(lines);
    await button(page, "Search").click();
    await page.getByRole("searchbox").fill("Line 3.");
    await expect.poll(() => inView(page.getByText("Line 3."))).toBe(true);
  });

  test("a selection and the reader's place hold while the answer grows and ends", async () => {
    const { page, run, finish } = await streaming(numbered(31));
    const pieces = [
      `${"Filler.\n\n".repeat(40)}Keep these words`,
      " as **more",
      "** comes.\n\n",
      "Filler.\n\n".repeat(40),
      "The end",
    ];
    await run.say("one", pieces[0]);
    const paragraph = page.locator(".prose p", { hasText: "Keep these" });
    await paragraph.evaluate(({ firstChild }) =>
      getSelection().setBaseAndExtent(firstChild, 5, firstChild, 16),
    );
    await page.locator(".scroller").evaluate((list) => list.scrollBy(0, -100));
    await button(page, "Jump to the newest message").waitFor();
    const { y } = await paragraph.boundingBox();

    for (const piece of pieces.slice(1)) await run.say("one", piece);
    await page.getByText("The end").waitFor();
    await finish(message("agent", pieces.join("")));
    expect(await page.evaluate(() => String(getSelection()))).toBe("these words");
    expect((await paragraph.boundingBox()).y).toBe(y);
  });
});
