import { describe, expect, test } from "vitest";
import { message, skipBrowser } from "../support/index.mjs";
import { button, texts, total, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("messages", () => {
  const stage = useStage();
  const labels = (page) => page.locator("article").evaluateAll((rows) => rows.map((row) => row.ariaLabel));

  test("each kind is an article, with its time and its context", async () => {
    const page = await stage.show(
      await stage.chat([
        message("user", "Look at __init__ and `main`", {
          timestamp: "2024-03-05T14:07:00Z",
          additional_context: [
            { category: "file", id: "src/app.py" },
            { category: "issue", id: "7", metadata: { title: "Login fails" } },
            { category: "orbit_context", id: "internal" },
          ],
        }),
        message("agent", "Looking", { timestamp: "2024-03-06T09:00:00Z" }),
        message("tool", "Read app.py"),
        message("request", "May I?"),
        message("workflow_end", "All done"),
      ]),
    );
    expect(await labels(page)).toEqual([
      "User",
      "Agent",
      "Tool call",
      "Approval request",
      "End of the workflow",
    ]);
    expect(await texts(page)).toEqual(["Look at __init__ and main", "Looking", "May I?", "All done"]);
    expect(await page.locator(".chip").allInnerTexts()).toEqual(["src/app.py", "Login fails"]);
    expect(await page.locator("time").first().innerText()).toMatch(/^2:07\sPM$/);
    expect(await page.locator(".day").allInnerTexts()).toEqual(["March 5, 2024", "March 6, 2024"]);
  });

  test("Markdown is rendered, and code is highlighted and can be copied", async () => {
    const code = 'def f():\n    return "<b>&amp;"';
    const source = `# Plan\n\n**bold** &amp; main.py\n\n3. third\n\n- [x] done\n\n| a |\n|--:|\n| 1 |\n\n\`\`\`py\n${code}\n\`\`\``;
    const page = await stage.show(await stage.chat([message("agent", source)]), {
      permissions: ["clipboard-read", "clipboard-write"],
    });
    expect(await page.getByRole("heading").innerText()).toBe("Plan");
    expect(await page.locator("article p").innerHTML()).toBe("<strong>bold</strong> &amp; main.py");
    expect(await page.locator("ol").getAttribute("start")).toBe("3");
    expect(await page.getByRole("listitem").last().getByRole("checkbox").isChecked()).toBe(true);
    expect(await page.locator("td").evaluate((cell) => getComputedStyle(cell).textAlign)).toBe("right");
    await expect.poll(() => page.locator(".hljs-keyword").allInnerTexts()).toEqual(["def", "return"]);
    expect(await page.locator("pre").textContent()).toBe(code);

    const clipboard = () => page.evaluate(() => navigator.clipboard.readText());
    await button(page, "Copy code").click();
    await expect.poll(clipboard).toBe(code);
    await button(page, "Copy message").click();
    await expect.poll(clipboard).toBe(source);
  });

  test("a tool call is one line, with its arguments and response inside", async () => {
    const tool_info = { name: "read_file", args: { path: "a.rb" }, tool_response: "line 1\nline 2" };
    const page = await stage.show(
      await stage.chat([message("agent", "Hi"), message("tool", "Read it", { tool_info })]),
    );
    const call = page.getByRole("article", { name: "Tool call" });
    expect(await call.innerText()).toMatch(/^Read it\s+read_file$/);
    expect((await call.boundingBox()).height).toBeLessThan(40);
    await call.locator("summary").click();
    await expect
      .poll(() => call.locator("dt, pre").allInnerTexts())
      .toEqual(["path", "a.rb", "line 1\nline 2"]);
  });

  test("a request is paired with the result that shares its id", async () => {
    const chat = await stage.chat(
      ["a", "b", "c"].map((id) => message("request", `Run ${id}?`, { message_id: id })),
    );
    const page = await stage.show(chat);
    const outcomes = () => page.locator(".card .badge").allInnerTexts();
    expect(await outcomes()).toEqual(["Waiting", "Waiting", "Waiting"]);

    await chat.append([
      message("tool", "Ran b", { message_id: "b", status: "failure" }),
      message("tool", "Ran a", { message_id: "a" }),
      message("user", "Not c"),
    ]);
    await expect.poll(outcomes).toEqual(["Completed", "Failed", "No result"]);
    const order = await page.locator("article :is(.prose, .tool-summary)").allInnerTexts();
    expect(order).toEqual(["Run a?", "Ran a", "Run b?", "Ran b", "Run c?", "Not c"]);
  });

  test("the agent's status follows its channel", async () => {
    const chat = await stage.chat([message("user", "Go")]);
    const page = await stage.show(chat);
    const statuses = {
      Execution: "Working",
      tool_call_approval_required: "Needs approval",
      on_hold: "on hold",
    };
    for (const [status, label] of Object.entries(statuses)) {
      await chat.write({ channels: { status } });
      await expect.poll(() => page.getByRole("status").innerText()).toBe(label);
    }
  });

  test("an incomplete history says so until it heals", async () => {
    const chat = await stage.chat();
    await chat.append([message("agent", "After the hole")], { parent: "late" });
    const page = await stage.show(chat);
    await page.getByText("This history is incomplete").waitFor();
    const late = { thread_ts: "late", checkpoint: { id: "late" }, metadata: {}, channel_blobs: [] };
    await stage.server.request("POST", `/${chat.id}/checkpoints`, late);
    await page.getByText("This history is incomplete").waitFor({ state: "detached" });
  });

  test("any value in any field leaves the list whole", async () => {
    const values = [null, false, 7, "", "constructor", [], [null, [1]], { toString: 1, name: {}, args: [] }];
    const fields = "content message_id status tool_info timestamp additional_context component_name".split(
      " ",
    );
    const entries = ["user", "agent", "tool", "request", "workflow_end", ...values].flatMap((message_type) =>
      values.map((value) => ({ message_type, ...Object.fromEntries(fields.map((field) => [field, value])) })),
    );
    const chat = await stage.chat([{}, ...entries, message("agent", "The end")]);
    const page = await stage.show(chat, { attributes: 'composer style="height: 30000px"' });
    await expect.poll(() => page.locator("article").count()).toBe(entries.length + 2);
    await page.locator("summary").evaluateAll((lines) => lines.map((line) => line.click()));
    await expect.poll(() => page.locator("details .tool-body").count()).toBe(values.length);
    await button(page, "Search").click();
    await page.getByRole("searchbox").fill("The end");
    await page.getByText("1 of 1").waitFor();
  });

  test("content that is not a string is shown for what it is", async () => {
    const page = await stage.show(
      await stage.chat(`[{"message_type": "agent"},
        {"message_type": "agent", "content": {"id": 12345678901234567890}},
        {"message_type": "agent", "content": [{"type": "text", "text": "In *blocks*"}]}]`),
    );
    const shown = await page.locator("article :is(.absent, pre, .prose)").allTextContents();
    expect(shown).toEqual(["No content", '{\n  "id": 12345678901234567890\n}', "In blocks"]);
  });

  test("a megabyte is cut until asked for, and hostile Markdown is harmless", async () => {
    const chat = await stage.chat([
      message("agent", "_a*".repeat(350_000)),
      message("agent", `${"> ".repeat(5000)}deep`),
      message("tool", "Dumped", { tool_info: { tool_response: `${"0123456789\n".repeat(100_000)}END` } }),
    ]);
    const page = await stage.show(chat);
    expect(await total(page)).toBe(3);
    await page.locator("summary").click();
    const response = page.locator("details pre");
    expect(await response.textContent()).toHaveLength(12_000);
    await button(page, "Show all 1,100,003 characters").click();
    expect(await response.evaluate((pre) => pre.textContent.slice(-3))).toBe("END");
  });

  test("text stays text: no HTML, no script links, and no image is fetched", async () => {
    const leak = `${stage.hostUrl}/leak`;
    const hostile = [
      `<img src="${leak}" onerror="alert(1)"> <script>alert(1)</script> <style>@import "${leak}"</style>`,
      `![secret](${leak}) ![by reference][r] [fine](${stage.hostUrl}/docs)`,
      "[a](javascript:alert(1)) [b](JaVa&#x53;cript:alert(1)) [c](data:text/html,x) <vbscript:x> [d](//host) [e](/out)",
      `[r]: ${leak}`,
    ].join("\n\n");
    const fields = {
      tool_info: { name: hostile, args: { [hostile]: hostile } },
      additional_context: [{ id: hostile }],
    };
    const kinds = ["user", "tool", "request", "workflow_end", "agent"];
    const page = await stage.show(await stage.chat(kinds.map((kind) => message(kind, hostile, fields))), {
      attributes: 'style="height: 4000px"',
    });
    await page.locator("summary").click();
    await page.locator("details pre").first().waitFor();

    for (const row of await page.locator("article").all())
      expect(await row.innerText()).toContain("<img src=");
    expect(await page.locator("article :is(img, script, style, iframe, [src], [onerror])").count()).toBe(0);
    const links = await page
      .locator("article a")
      .evaluateAll((all) => all.map(({ href, rel }) => ({ href, rel })));
    expect(links).toContainEqual({ href: `${stage.hostUrl}/docs`, rel: "noopener noreferrer" });
    expect(links.filter(({ href }) => !href.match(`^${stage.hostUrl}/(leak|docs)`))).toEqual([]);
    expect(await page.locator("article.agent .image").allInnerTexts()).toEqual([
      "Image: secret",
      "Image: by reference",
    ]);
    expect(stage.hostRequests.filter((path) => path.includes("leak"))).toEqual([]);
  });
});
