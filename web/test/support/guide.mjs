// Runs the files that docs/guide.md has its reader write. Only their ports are changed.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import "../langgraph/no-tracing.mjs";
import { newPage } from "../panel/stage.mjs";
import { buildCopy, python } from "./examples.mjs";
import { launchBrowser, repository, startServer } from "./index.mjs";

async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return String(port);
}

const ENDPOINT = "an AG-UI endpoint";

const uvicorn = (module, port) => [
  "-m",
  "uvicorn",
  `${module}:app`,
  "--port",
  port,
  "--log-level",
  "warning",
];

/** Starts the guide's scripted endpoint, and gives the flags by which the guide names it. */
async function startEndpoint(guide, docs) {
  const port = await freePort();
  const cwd = join(docs, "python/example");
  const endpoint = spawn(python, uvicorn("scripted_endpoint", port), { cwd, stdio: "inherit" });
  onTestFinished(() => endpoint.kill("SIGKILL"));
  await expect.poll(async () => (await fetch(`http://127.0.0.1:${port}/`)).status).toBe(405);
  return guide
    .match(/--agent http[^)]*/)[0]
    .replace("3001", port)
    .split(" ");
}

async function followGuide(language, docs, packages) {
  const module = { Python: "app", [ENDPOINT]: "tokens" }[language];
  const start = module ? mkdtemp(join(tmpdir(), "chatfold-guide-")) : buildCopy(packages);
  const [folder, port] = await Promise.all([start, freePort()]);
  const origin = `http://127.0.0.1:${port}`;
  let guide = await readFile(join(docs, "docs/guide.md"), "utf8");
  const flags = language === ENDPOINT ? await startEndpoint(guide, docs) : [];
  if (language === ENDPOINT)
    guide = guide.replace(/list\.action = .*/, guide.match(/^list\.action = .*/m)[0]);
  const server = await startServer({ args: ["--allow-origin", origin, ...flags] });
  for (const [, code, name] of guide.matchAll(/```\w+\n((?:<!--|#|\/\/) (\w+\.\w+).*?)```/gs)) {
    await writeFile(
      join(folder, name),
      code.replace("3000", port).replaceAll("http://127.0.0.1:8080", server.url),
    );
  }
  await cp(join(docs, "python/example/scripted_model.py"), join(folder, "scripted_model.py"));
  for (const name of ["scripted-model.mjs", ...(language === "the AI SDK" ? ["scripted-ai-model.mjs"] : [])])
    await cp(join(docs, "web/example", name), join(folder, name));

  const [program, ...args] = module
    ? [python, ...uvicorn(module, port)]
    : [process.execPath, language === "the AI SDK" ? "chat.mjs" : "app.mjs"];
  const env = { ...process.env, CHATFOLD_TOKEN: server.token, PYTHONPATH: join(packages, "python/src") };
  const app = spawn(program, args, { cwd: folder, env, stdio: "inherit" });
  onTestFinished(async () => {
    app.kill("SIGKILL");
    await Promise.all([server.close(), rm(folder, { recursive: true })]);
  });
  await expect.poll(async () => (await fetch(`${origin}/ada/`)).status).toBe(200);
  return origin;
}

/** `docs` and `packages` are the checkouts whose guide is followed, and whose savers it installs. `more` gets the page of a chat. */
export async function expectGuideToWork(language, { docs = repository, packages = repository, more } = {}) {
  const [origin, browser] = await Promise.all([followGuide(language, docs, packages), launchBrowser()]);
  onTestFinished(() => browser.close());
  // Today's page also suits a phone, and an address without its last slash.
  const isToday = docs === repository;
  const page = await newPage(
    browser,
    isToday ? { viewport: { width: 360, height: 700 }, isMobile: true } : {},
  );
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const say = async (text) => {
    await page.getByRole("textbox", { name: "Message" }).fill(text);
    await press("Send");
  };
  const lastMessage = () => page.locator("article").last().innerText();

  await page.goto(isToday ? `${origin}/ada` : `${origin}/ada/`);
  await page.getByText("Choose a chat").waitFor();
  if (isToday) expect((await page.locator("chatfold-panel").boundingBox()).width).toBe(360);
  await press("New chat");
  await page.waitForURL(/#\d+$/);
  await say("Deploy the website");
  await press("Approve");
  if (packages === repository) await page.locator("article.tool .badge", { hasText: "Approved" }).waitFor();
  await expect.poll(lastMessage).toContain("The tool reports: website is live.");
  await expect
    .poll(() => page.locator("chatfold-list .title").allTextContents())
    .toEqual(["Deploy the website"]);
  await expect.poll(() => page.locator(".status").innerText()).toBe("Ready");

  await say("Count");
  await expect.poll(lastMessage).toContain("1 2 3");
  await page.reload();
  await expect.poll(lastMessage).toContain("1 2 3 4");
  await press("Stop");
  await expect.poll(() => page.locator(".status").innerText()).toBe("Stopped");

  await more?.(page);

  const workflow = Number(new URL(page.url()).hash.slice(1));
  await page.goto(`${origin}/bob/#${workflow}`);
  const listState = () => page.locator("chatfold-list").evaluate((list) => list.state);
  await expect.poll(listState).toMatchObject({ source: "live", chats: [] });
  expect(await page.locator("article").count()).toBe(0);
  const data = { type: "send", id: "intruding", workflow, text: "Hello" };
  const action =
    language === ENDPOINT
      ? await page.locator("chatfold-list").evaluate((list) => list.action)
      : `${origin}/bob/act`;
  const { token } = await (await fetch(`${origin}/bob/token`)).json();
  const refused = await page.request.post(action, { data, headers: { authorization: `Bearer ${token}` } });
  expect(refused.status()).toBe(404);
}
