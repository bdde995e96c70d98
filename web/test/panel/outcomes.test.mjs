import { describe, expect, test } from "vitest";
import { skipBrowser, startRun } from "../support/index.mjs";
import { DOUBTFUL } from "./samples.mjs";
import { axeFindings, explainLoss, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("outcomes in doubt", () => {
  const stage = useStage("--run-lease", "1s");
  const marks = (page) =>
    page
      .locator("article:has(.badge)")
      .evaluateAll((rows) =>
        rows.map((row) =>
          [...row.querySelectorAll(".prose, .tool-name, .badge")]
            .map((each) => each.textContent.trim())
            .join(": "),
        ),
      );
  const SETTLED = ["It began in: Cut off at the length limit", "migrate: Outcome unknown"];

  test("a lost run's calls have an unknown outcome until it revives, and its error stands beside Retry", async () => {
    const chat = await stage.chat(DOUBTFUL);
    const prepare = (page) => explainLoss(page, "It had called deploy.");
    const page = await stage.show(chat, { attributes: 'composer action="/agent"', prepare });
    expect(await marks(page)).toEqual(SETTLED);

    const run = await startRun(chat);
    await run.change({ draft: "d", running: { type: "tool", name: "deploy", id: "c3" } });
    const lost = [...SETTLED, "deploy: Outcome unknown", "notify: Outcome unknown"];
    await expect.poll(() => marks(page)).toEqual(lost);
    await page.reload();
    await expect.poll(() => marks(page)).toEqual(lost);
    expect(await page.locator(".note").innerText()).toMatch(
      /^The agent was interrupted. It had called deploy.\s+Retry$/,
    );
    await page.locator("summary", { hasText: "deploy" }).click();
    await page.getByText("Oslo").waitFor();
    expect(await page.locator("[aria-busy=true]").count()).toBe(0);
    expect(await axeFindings(page.locator("chatfold-panel"))).toEqual([]);

    await expect.poll(() => run.change().then(() => marks(page))).toEqual([...SETTLED, "deploy: Running"]);
  });

  test("an application's view of a tool does not hide that the outcome is unknown", async () => {
    const page = await stage.show(await stage.chat(DOUBTFUL));
    await page.locator("chatfold-panel").evaluate((panel) => {
      panel.toolViews = { migrate: () => "Migrated" };
    });
    await expect
      .poll(() => page.locator("article:has(.custom)").innerText())
      .toMatch(/Migrated\s+Outcome unknown/);
  });
});
