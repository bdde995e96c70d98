// The example as a newcomer runs it: on the built package, with the panel, in Chromium.
import { execFile, spawn } from "node:child_process";
import { cp, mkdtemp, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { launchBrowser, repository, skipBrowser, startServer } from "../support/index.mjs";
import "./no-tracing.mjs";

/** A copy, because other tests rebuild dist/ meanwhile. */
async function buildCopy() {
  const web = await mkdtemp(join(tmpdir(), "chatfold-example-"));
  onTestFinished(() => rm(web, { recursive: true }));
  for (const name of ["src", "example", "build.mjs", "package.json", "tsconfig.json"]) {
    await cp(join(repository, "web", name), join(web, name), { recursive: true });
  }
  await symlink(join(repository, "web/node_modules"), join(web, "node_modules"));
  await promisify(execFile)(process.execPath, ["build.mjs", "--package"], { cwd: web });
  return web;
}

/** Returns the example's address. */
async function startExample() {
  const args = [];
  const [web, server] = await Promise.all([buildCopy(), startServer({ args })]);
  onTestFinished(() => server.close());
  const example = spawn(process.execPath, ["example/server.mjs"], {
    cwd: web,
    env: { ...process.env, CHATFOLD_URL: server.url, CHATFOLD_TOKEN: server.token, PORT: "0" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void example.kill());
  for await (const line of createInterface(example.stdout)) {
    // Each of the two needs the other's port.
    const [origin] = line.match(/http:\S+/);
    args.push("--allow-origin", origin);
    await server.restart();
    return origin;
  }
  throw new Error("the example exited");
}

describe.skipIf(skipBrowser())("the example", () => {
  test("asks for approval, runs its tool, survives a reload, and retries", { timeout: 180_000 }, async () => {
    const origin = await startExample();
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const errors = [];
    page.on("pageerror", (error) => errors.push(error));
    const button = (name) => page.getByRole("button", { name, exact: true });
    const shows = (...texts) =>
      expect
        .poll(() => page.locator("article").allInnerTexts())
        .toEqual(texts.map((text) => expect.stringContaining(text)));
    const turn = async (start) => {
      const [response] = await Promise.all([page.waitForResponse("**/send"), start()]);
      expect(response.status(), await response.text()).toBe(200);
    };
    const say = async (text) => {
      await page.getByRole("textbox", { name: "Message" }).fill(text);
      await turn(() => button("Send").click());
    };

    await page.goto(origin);
    await say("Please deploy the website");
    const asked = ["Please deploy the website", "I will deploy website if you agree."];
    await shows(...asked);
    await page.getByText("Needs approval").first().waitFor();

    await page.reload();
    await page.getByText('deploy {"service":"website"}').waitFor();
    await turn(() => button("Approve").click());
    const approved = [...asked, "website is live.", "The tool reports: website is live."];
    await shows(...approved);

    await turn(() => button("Retry").first().click());
    await shows(...asked);
    await turn(() => button("Decline").click());
    await shows(...asked, "Failed", "The tool reports: The user declined: no");

    await button("Previous attempt").click();
    await shows(...approved);
    await say("Thanks");
    await shows(...approved, "Thanks", "I am a scripted model.");
    expect(errors).toEqual([]);
  });
});
