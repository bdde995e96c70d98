import { describe, expect, test } from "vitest";
import { message, skipBrowser, startRun } from "../support/index.mjs";
import { Application, approval, send, statusOf } from "./application.mjs";
import { button, texts, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("going through attempts", () => {
  const stage = useStage();
  const user = (text) => [message("user", text)];
  const row = (page, text) => page.locator("article", { has: page.getByText(text, { exact: true }) });
  const back = (page, text) => button(row(page, text), "Previous attempt").click();

  /** Waits until the rows read so, each with its arrows' numbers if it has any. */
  function expectRows(page, expected) {
    const read = (rows) =>
      rows.map((each) =>
        [".prose", ".attempts"]
          .flatMap((part) => each.querySelector(part)?.textContent.trim() ?? [])
          .join(" "),
      );
    return expect.poll(() => page.locator("article").evaluateAll(read)).toEqual(expected);
  }

  test("an attempt that was continued keeps its number, and can be reached inside another", async () => {
    const chat = await stage.chat();
    const root = chat.head;
    const one = await chat.append(user("ONE"));
    const two = await chat.append(user("TWO"));
    const app = new Application(chat);
    const page = await app.open(stage);
    await chat.append(user("TWO again"), { parent: one });
    await expectRows(page, ["ONE", "TWO again 2/2"]);
    await back(page, "TWO again");
    await expectRows(page, ["ONE", "TWO 1/2"]);

    await send(page, "THREE");
    await app.received({ type: "send", from: two });
    await chat.append(user("THREE"), { parent: two });
    await app.run.end();
    await expectRows(page, ["ONE", "TWO 1/2", "THREE"]);
    expect(await button(page, "Back to latest").count()).toBe(0);

    await chat.append(user("ONE again"), { parent: root });
    await expectRows(page, ["ONE again 2/2"]);
    await back(page, "ONE again");
    await expectRows(page, ["ONE 1/2", "TWO 1/2", "THREE"]);
    await button(row(page, "TWO"), "Next attempt").click();
    await expectRows(page, ["ONE 1/2", "TWO again 2/2"]);
  });

  test("a regenerated answer has arrows, and each attempt its own status and cards", async () => {
    const chat = await stage.chat(user("Hi"));
    const fork = chat.head;
    await chat.append([message("agent", "First")], { channels: { status: "error" } });
    const page = await new Application(chat).open(stage);
    await chat.write({ parent: fork });
    await expectRows(page, ["Hi"]);
    await chat.append([message("agent", "Second")]);
    await expectRows(page, ["Hi", "Second 2/2"]);
    await (await startRun(chat)).ask({ i: approval({ deploy: {} }) });
    await page.locator(".ask").waitFor();

    await back(page, "Second");
    await expectRows(page, ["Hi", "First 1/2"]);
    expect([await statusOf(page), await page.locator(".ask").count()]).toEqual(["Failed", 0]);
  });

  test("without a status channel, an earlier attempt's last message says how it ended", async () => {
    const chat = await stage.chat(user("Hi"));
    const parent = chat.head;
    const endings = [
      ["Completed", {}],
      ["Stopped", { status: "stopped" }],
      ["Unfinished", { tool_info: { tool_calls: [{ name: "deploy" }] } }],
      ["Ready", {}],
    ];
    for (const [status, fields] of endings) await chat.append([message("agent", status, fields)], { parent });
    await (await startRun(chat)).end();
    const page = await new Application(chat).open(stage);
    for (const [status] of endings.toReversed()) {
      await expect.poll(() => statusOf(page)).toBe(status);
      if (status !== "Completed") await back(page, status);
    }
  });

  test("new messages do not fetch the forks again, and a redaction ends a look at an earlier attempt", async () => {
    const chat = await stage.chat(user("Hi"));
    const fork = chat.head;
    await chat.append(user("my key is sk-0123456789abcdef"));
    await chat.append(user("never mind"), { parent: fork });
    const page = await new Application(chat).open(stage);
    await expectRows(page, ["Hi", "never mind 2/2"]);
    const requests = [];
    page.on("request", (request) => request.url().includes("/attempts") && requests.push(request.url()));
    await chat.append(user("more"));
    await expectRows(page, ["Hi", "never mind 2/2", "more"]);
    expect(requests).toEqual([]);

    await back(page, "never mind");
    await expect.poll(() => texts(page)).toContain("my key is sk-0123456789abcdef");
    await stage.server.request("POST", `/${chat.id}/redactions`, { text: "sk-0123456789abcdef" });
    await expectRows(page, ["Hi", "never mind 2/2", "more"]);
  });
});
