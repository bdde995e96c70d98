import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { message, skipBrowser } from "../support/index.mjs";
import { appendEveryKind, attach, withParts } from "./samples.mjs";
import { axeFindings, button, numbered, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("parts, marks and the embedder's own", () => {
  const stage = useStage();
  const panel = (page) => page.locator("chatfold-panel");

  async function showEveryKind(options) {
    const chat = await stage.chat();
    await appendEveryKind(chat);
    return stage.show(chat, { attributes: 'style="height: 3000px"', ...options });
  }

  test("each part, role and mark is drawn, and a remote image is not fetched", async () => {
    const hosts = new Set();
    const page = await showEveryKind({
      prepare: (fresh) => fresh.on("request", (request) => hosts.add(new URL(request.url()).hostname)),
    });
    const answer = page.locator("article.agent").first();
    const pieces = (await answer.locator(".piece").allInnerTexts()).map((text) => text.trim().split("\n")[0]);
    expect(pieces).toEqual([
      "Reasoning",
      "I will count the rows.On rows",
      '{"code":"len(rows)"}',
      "Totals",
      "https://example.com/remote.png",
      "Content that can't be shown: hologram",
    ]);
    expect(await answer.getByRole("link", { name: "On rows" }).getAttribute("href")).toBe(
      "https://example.com/rows",
    );
    await answer.getByText("Reasoning").click();
    expect(await answer.locator(".reasoning").innerText()).toBe("The chart comes first.");
    expect(await page.locator("article .badge").allInnerTexts()).toEqual([
      "Declined",
      "Declined",
      "Cancelled",
      "Pending",
      "Refused",
      "Stopped",
    ]);
    expect(await page.getByRole("article", { name: "critic" }).innerText()).toMatch(/^critic\s+Looks fine/);
    expect(await page.getByRole("article", { name: "Notice" }).innerText()).toContain("were not saved");
    await page.locator(".thumbnail img").waitFor();
    expect([...hosts].filter(Boolean)).toEqual(["127.0.0.1"]);
  });

  test.for([
    ["light", 900],
    ["dark", 340],
  ])("axe finds nothing in them in %s at %i pixels", async ([colorScheme, width]) => {
    const page = await showEveryKind({ colorScheme, viewport: { width, height: 3000 } });
    await page.locator("summary").evaluateAll((lines) => lines.map((line) => line.click()));
    for (const selector of ["math", ".ansi-red", ".thumbnail img"])
      await page.locator(selector).first().waitFor();
    expect(await axeFindings(panel(page))).toEqual([]);
    expect(await page.locator(".scroller").evaluate((list) => list.scrollWidth - list.clientWidth)).toBe(0);
  });

  test("a thumbnail opens large, a chip downloads, and one that failed can be tried again", async () => {
    const page = await showEveryKind({ viewport: { width: 900, height: 3000 } });
    await page.locator(".thumbnail img").click();
    expect(
      await page
        .getByRole("dialog")
        .getByAltText("chart.png")
        .evaluate((image) => image.naturalWidth),
    ).toBe(640);
    await page.keyboard.press("Escape");
    await page.locator(".pictured:focus").waitFor();

    await page.route("**/attachments/*", (route) => route.abort());
    await page.getByText("report.pdf").click();
    await page.getByText("Couldn't load").waitFor();
    await page.unrouteAll();
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByText("report.pdf").click(),
    ]);
    expect([download.suggestedFilename(), readFileSync(await download.path(), "utf8")]).toEqual([
      "report.pdf",
      "%PDF-1.4 report",
    ]);
    await page.getByText("Couldn't load").waitFor({ state: "detached" });
  });

  test("an SVG is never shown, whatever type it claims", async () => {
    const chat = await stage.chat();
    const svg = await attach(
      chat,
      "a.svg",
      "image/svg+xml",
      Buffer.from('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'),
    );
    await chat.append([withParts("agent", [svg, { ...svg, name: "b.png", mime_type: "image/png" }])]);
    const page = await stage.show(chat);
    for (const name of ["a.svg", "b.png"])
      await Promise.all([page.waitForEvent("download"), page.getByText(name).click()]);
    expect(await page.locator("img").count()).toBe(0);
  });

  test("the words can be replaced, also while they show", async () => {
    const page = await stage.show(
      await stage.chat([message("agent", "```\ncode\n```", { status: "stopped" })]),
    );
    await panel(page).evaluate((element) => {
      element.words = {
        agent: "Assistent",
        stopped: "Angehalten",
        copyCode: "Code kopieren",
        copyMessage: undefined,
      };
    });
    const row = page.getByRole("article", { name: "Assistent" });
    expect(await row.locator(".badge").innerText()).toBe("Angehalten");
    expect(await row.getByRole("button").evaluateAll((all) => all.map((each) => each.ariaLabel))).toEqual([
      "Code kopieren",
      "Copy message",
    ]);
  });

  test("an embedder draws a tool, and the panel draws those that it leaves", async () => {
    const call = (name, city) =>
      message("tool", "Ran", { tool_info: { name, args: { city }, tool_response: "<b>12" } });
    const page = await stage.show(
      await stage.chat([call("weather", "Oslo"), call("weather"), call("constructor")]),
    );
    await panel(page).evaluate((element) => {
      const figure = (textContent) => Object.assign(document.createElement("figure"), { textContent });
      element.toolViews = {
        weather: ({ args, response, status }) => args.city && figure(`${args.city}: ${response}, ${status}`),
      };
    });
    expect(await page.locator("figure").innerText()).toBe("Oslo: <b>12, success");
    expect(await page.locator("summary .tool-name").allInnerTexts()).toEqual(["weather", "constructor"]);
  });

  describe("search", () => {
    const count = (page) => page.locator(".search output").innerText();
    /** The current match with the character after it, if it can be seen. */
    const current = (page) =>
      panel(page).evaluate(({ shadowRoot }) => {
        const [range] = CSS.highlights.get("chatfold-current-match") ?? [];
        const box = range?.getClientRects()[0];
        const isSeen =
          box &&
          shadowRoot.elementFromPoint(box.x + 1, box.y + box.height / 2)?.contains(range.startContainer);
        return isSeen ? String(range) + (range.endContainer.data[range.endOffset] ?? "") : "";
      });
    async function search(page, query) {
      await button(page, "Search").click();
      await page.getByRole("searchbox").fill(query);
    }

    test("steps to each match, across markup, and counts nothing that is not shown", async () => {
      const tool_response = [1, 2, 3, 4]
        .map((number) => `red fox${number}\n${"filler\n".repeat(900)}`)
        .join("");
      const chat = await stage.chat([
        message("tool", `${tool_response.slice(0, 199)}…`, { tool_info: { tool_response } }),
        ...numbered(60),
        withParts(
          "agent",
          [
            { type: "reasoning", text: "red\nfox5" },
            { type: "text", text: "**red** `fox6`" },
          ],
          { content: "red fox" },
        ),
        message("agent", '[link](https://example.com "red fox")\n\nred\n\nfox'),
      ]);
      const page = await stage.show(chat);
      await search(page, "red fox");
      for (const [number, shown] of [
        [6, "red fox6"],
        [5, "redfox5"],
        [4, "red fox4"],
        [3, "red fox3"],
        [2, "red fox2"],
        [1, "red fox1"],
        [6, "red fox6"],
      ]) {
        await expect.poll(() => count(page)).toBe(`${number} of 6`);
        await expect.poll(() => current(page), { timeout: 10_000 }).toBe(shown);
        await page.keyboard.press("Enter");
      }
    });

    test("finds a formula by what it shows, also far from view, and a source by its title", async () => {
      const citations = [{ url: "https://example.com", title: "Sales report", end: 6 }];
      const chat = await stage.chat([
        message("agent", String.raw`$\frac{\text{sales}}{2}$ and $\broken{sales}$`),
        withParts("agent", [{ type: "text", text: "Sales. Up.", citations }]),
        ...numbered(60),
      ]);
      const page = await stage.show(chat);
      await search(page, "frac");
      await expect.poll(() => count(page)).toBe("No matches");
      await search(page, "sales");
      for (const [at, shown] of ["Sales ", "Sales.", "sales}", "sales"].entries()) {
        await expect.poll(() => count(page)).toBe(`${4 - at} of 4`);
        await expect.poll(() => current(page), { timeout: 10_000 }).toBe(shown);
        await page.keyboard.press("Enter");
      }
    });

    test("counts exactly what is marked once everything is open", async () => {
      const page = await showEveryKind();
      await page
        .locator("summary, button.chip[aria-expanded]")
        .evaluateAll((lines) => lines.map((line) => line.click()));
      // A tool's line that its sections repeat is marked, and counted only there.
      const marked = () =>
        page.evaluate(
          () =>
            [...CSS.highlights.get("chatfold-match")].filter(
              (range) => !range.startContainer.parentElement.closest(".tool-summary"),
            ).length,
        );
      for (const query of ["e", "o", "1", "e s", "*"]) {
        await search(page, query);
        await expect
          .poll(async () => (await count(page)) === `${await marked()} of ${await marked()}`, {
            timeout: 5000,
            message: query,
          })
          .toBe(true);
      }
    });
  });
});
