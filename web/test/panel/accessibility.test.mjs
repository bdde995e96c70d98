import { describe, expect, test } from "vitest";
import { message, skipBrowser } from "../support/index.mjs";
import { axeFindings, button, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("accessibility", () => {
  const stage = useStage();

  const findings = (page) => axeFindings(page.locator("html"));

  async function chatOfEveryKind() {
    const long = "wide".repeat(60);
    const tool_info = { name: long, args: { [long]: long }, tool_response: long };
    const code = `// note\nconst a: number = f("${long}", 1);`;
    const chat = await stage.chat([
      message(
        "agent",
        `[link](https://example.com) \`code\`\n\n> ${long}\n\n|${long}|\n|-|\n\n\`\`\`ts\n${code}\n\`\`\``,
      ),
    ]);
    const fork = chat.head;
    await chat.append([message("user", "First try")]);
    const asked = message("user", long, {
      additional_context: [{ id: long }],
      timestamp: "2024-03-05T14:07:00Z",
    });
    await chat.append([asked], { parent: fork });
    await chat.append(
      [
        message("request", "May I?", { message_id: "call", tool_info }),
        message("tool", long, { message_id: "call", status: "failure", tool_info }),
        message("workflow_end", long),
        message("request", "And this?"),
      ],
      { channels: { status: "Execution" } },
    );
    return chat;
  }

  test.for([
    ["light", 1100],
    ["dark", 1100],
    ["light", 340],
  ])("axe finds nothing in %s at %i pixels, and nothing overflows", async ([colorScheme, width]) => {
    const chat = await chatOfEveryKind();
    const page = await stage.visit(`/?workflow=${chat.id}#token=${stage.server.token}`, {
      colorScheme,
      viewport: { width, height: 2600 },
    });
    await page.locator("chatfold-panel").evaluate((panel) => panel.toggleAttribute("composer"));
    await page.locator("article summary").click();
    await button(page, "Search").click();
    await page.getByRole("searchbox", { name: "Search this chat" }).fill("wide");
    await page.getByText("620 of 620").waitFor();
    await page.locator(".hljs-keyword").waitFor();
    expect(await findings(page)).toEqual([]);
    const overflows = (elements) => elements.map((each) => each.scrollWidth - each.clientWidth);
    expect(await page.locator("html, .scroller").evaluateAll(overflows)).toEqual([0, 0, 0]);
  });

  test("axe finds nothing in the token prompt", async () => {
    const page = await stage.visit("/");
    await page.getByLabel("Token").waitFor();
    expect(await findings(page)).toEqual([]);
  });

  test("a screen reader hears a new message, but not the history", async () => {
    const chat = await stage.chat([message("agent", "Old")]);
    const page = await stage.show(chat);
    await chat.write({ channels: { status: "idle" } });
    await page.getByText("Ready").waitFor();
    const announced = () => page.locator(".announcer[aria-live=polite]").textContent();
    expect(await announced()).toBe("");
    await chat.append([message("agent", "New")]);
    await expect.poll(announced).toBe("Agent: New");
  });
});
