// Measures the client without the panel, on long-chat: node bench/client.mjs [scale]
import { launchBrowser, message, startServer, Writer } from "../test/support/index.mjs";

const scale = Number(process.argv[2] ?? 10);
const server = await startServer();
const browser = await launchBrowser();

/** Runs in the page. Follows the chat until the module has taken over, and times each stage. */
async function visit(options) {
  const { Chat } = await import("/assets/client.js");
  const started = performance.now();
  const stages = {};
  const note = (stage) => {
    stages[stage] ??= Math.round(performance.now() - started);
  };
  window.chat = new Chat(options);
  await new Promise((resolve) =>
    chat.subscribe(({ messages, source, fold }) => {
      if (messages.length > 0) note("newest messages (ms)");
      if (source === "live") note("live (ms)");
      if (fold === "client") resolve(note("module ready (ms)"));
    }),
  );
  return stages;
}

/** Traces `work`. A task's CPU time, unlike its duration, does not grow when the machine is busy. */
async function measure(page, work) {
  await browser.startTracing(page, { categories: ["toplevel"] });
  const stages = await work();
  const { traceEvents } = JSON.parse(await browser.stopTracing());
  const threads = traceEvents.filter(({ args }) => args?.name === "CrRendererMain").map(({ tid }) => tid);
  const tasks = traceEvents.filter(({ tid, tdur }) => tdur && threads.includes(tid));
  const longest = (field) => Math.round(tasks.reduce((most, task) => Math.max(most, task[field]), 0) / 1000);
  const [messages, received] = await page.evaluate(() => [
    chat.state.messages.length,
    chat.state.stats.bytesReceived,
  ]);
  return {
    ...stages,
    messages,
    "bytes received": received,
    "longest task (ms)": longest("dur"),
    "in CPU (ms)": longest("tdur"),
  };
}

try {
  const workflow = await server.importWorkload("long-chat", scale);
  const [latest] = await server.request("GET", `/${workflow}/checkpoints?per_page=1&channels=status`);
  const writer = Object.assign(new Writer(server, workflow), { head: latest.thread_ts });
  await server.messages(workflow);
  const options = { workflow, token: await server.readerToken(workflow) };
  const page = await browser.newPage();
  const rows = {};

  const load = async () => {
    await page.goto(`${server.url}/healthz`);
    return measure(page, () => page.evaluate(visit, options));
  };
  rows["first visit"] = await load();
  rows["then 20 new messages"] = await measure(page, async () => {
    for (let count = 1; count <= 20; count++) {
      await writer.append([message("agent", `new message ${count}`)]);
      await page.waitForFunction((threadTs) => chat.state.cursor.thread_ts === threadTs, writer.head);
    }
  });
  rows.reload = await load();
  console.table(rows);
} finally {
  await Promise.all([browser.close(), server.close()]);
}
