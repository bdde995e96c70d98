// The examples as a newcomer runs them, with the panel, in Chromium; JavaScript's on the built package. There are two
// of each, on nodes of their own; without PostgreSQL they share one.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { newPage } from "../panel/stage.mjs";
import { buildCopy, languages, python } from "../support/examples.mjs";
import { createDatabase, launchBrowser, repository, skipBrowser, startServer } from "../support/index.mjs";
import "./no-tracing.mjs";

const cluster = process.env.CHATFOLD_TEST_POSTGRES;

async function startNodes(args) {
  if (!cluster) return Array(2).fill(await startServer({ args }));
  const options = { args, token: randomUUID(), database: (await createDatabase()).url };
  return [await startServer(options), await startServer(options)];
}

/** `web` is the copy for JavaScript's example. Without one it starts Python's. */
async function startExample(web, node) {
  const [program, file] = web ? [process.execPath, "example/server.mjs"] : [python, "example/app.py"];
  const child = spawn(program, [file], {
    cwd: web ?? join(repository, "python"),
    env: { ...process.env, CHATFOLD_URL: node.url, CHATFOLD_TOKEN: node.token, PORT: "0", PYTHONPATH: "src" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  for await (const line of createInterface(child.stdout)) return { child, origin: line.match(/http:\S+/)[0] };
  throw new Error("the example exited");
}

describe.skipIf(skipBrowser()).each(languages)("the %s example", (language) => {
  let web, browser;
  let [nodes, examples] = [[], []];

  beforeAll(async () => {
    const args = ["--run-lease", "3s"];
    const copy = language === "JavaScript" ? buildCopy() : undefined;
    [web, nodes, browser] = await Promise.all([copy, startNodes(args), launchBrowser()]);
    examples = await Promise.all(nodes.map((node) => startExample(web, node)));
    // Each side needs the other's port.
    args.push(...examples.flatMap(({ origin }) => ["--allow-origin", origin]));
    for (const node of new Set(nodes)) await node.restart();
  });

  afterAll(async () => {
    for (const { child } of examples) child.kill();
    await Promise.all([browser?.close(), ...nodes.map((node) => node.close())]);
    if (web) await rm(web, { recursive: true });
  });

  /** One new chat, in a tab on each example. */
  function openTabs() {
    const path = randomUUID();
    return Promise.all(examples.map(({ origin }) => openTab(`${origin}/${path}`)));
  }

  async function openTab(url) {
    const page = await newPage(browser);
    await page.goto(url);
    const composer = page.getByRole("textbox", { name: "Message" });
    const button = (name) => page.getByRole("button", { name, exact: true });
    const articles = () => page.locator("article").allInnerTexts();
    return {
      page,
      composer,
      button,
      shows: (...texts) => expect.poll(articles).toEqual(texts.map((text) => expect.stringContaining(text))),
      hasStatus: (status) => expect.poll(() => page.locator(".status").innerText()).toBe(status),
      async say(text) {
        await composer.fill(text);
        await button("Send").click();
      },
      /** How far the answer has counted. It fails if a number is missing or doubled. */
      async count() {
        const numbers =
          (await articles())
            .at(-1)
            ?.match(/^1( \d+)*/m)?.[0]
            .split(" ") ?? [];
        expect(numbers.map(Number)).toEqual(numbers.map((_, index) => index + 1));
        return numbers.length;
      },
    };
  }

  async function countsOn(tab) {
    const before = await tab.count();
    await expect.poll(tab.count).toBeGreaterThan(before + 3);
  }

  test("an answer streams through a reload, a node's death and a closed tab, and stops from another", async () => {
    const [first, second] = await openTabs();
    await first.say("Count");
    await countsOn(second);
    await second.page.reload();
    await countsOn(second);
    await nodes[0].stop("SIGKILL");
    await nodes[0].start();
    await countsOn(second);
    await first.page.close();
    await countsOn(second);

    const seen = await second.count();
    await second.button("Stop").click();
    await second.hasStatus("Stopped");
    await second.page.reload();
    await second.shows("Count", "Stopped");
    expect(await second.count()).toBeGreaterThanOrEqual(seen);
    await second.say("Hello");
    await second.shows("Count", "Stopped", "Hello", "I am a scripted model.");
  });

  test("an approval survives a reload, is decided in either tab, and its attempts can be continued", async () => {
    const [first, second] = await openTabs();
    const asked = ["Please deploy the website", "I will deploy website if you agree."];
    await first.say(asked[0]);
    await second.hasStatus("Needs approval");
    await second.page.reload();
    await second.hasStatus("Needs approval");
    await second.say("Yes please");
    await second.page.getByText("Approve or decline the request first").waitFor();
    await second.button("Approve").click();
    const approved = [...asked, "website is live.", "The tool reports: website is live."];
    await first.shows(...approved);
    await first.hasStatus("Ready");

    await first.button("Retry").first().click();
    await first.button("Decline").click();
    await first.shows(...asked, "Declined", "The tool reports: User rejected");
    await first.hasStatus("Ready");
    await first.button("Previous attempt").click();
    await first.shows(...approved);
    await first.say("Thanks");
    await second.shows(...approved, "Thanks", "I am a scripted model.");
    await second.hasStatus("Ready");

    await second.button("Regenerate").last().click();
    await first.page.locator("article").last().getByRole("group", { name: "Attempt 2 of 2" }).waitFor();
    expect(await second.composer.inputValue()).toBe("Yes please");
  });

  test("a killed process shows as interrupted, and the other goes on with its run", async () => {
    const [first, second] = await openTabs();
    await first.say("Count");
    await countsOn(second);
    examples[0].child.kill("SIGKILL");
    await second.hasStatus("Interrupted");

    await first.say("Anyone?");
    await first.page
      .locator(".note")
      .filter({ hasNotText: /interrupted/i })
      .waitFor();
    expect(await first.composer.inputValue()).toBe("Anyone?");
    await second.page.locator(".note").getByRole("button", { name: "Retry" }).click();
    await second.hasStatus("Working");
    await countsOn(second);
    await second.button("Stop").click();
    await second.shows("Count", "Stopped", "Stopped");
  });
});
