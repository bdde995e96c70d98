// Measures what one new message costs the client in a short and in a long chat.
import { launchBrowser, message, pack, startChat, startServer } from "../test/support/index.mjs";

const SIZES = [1000, 100_000];
/** Each blob is a step for the client. Many in one checkpoint make the chat quick to write. */
const BLOBS_PER_CHECKPOINT = 100;
const MESSAGES_PER_BLOB = 2;
const WARM_UP = 20;
const MEASURED = 60;

async function chatOf(server, size) {
  const chat = await startChat(server);
  const blob = (version) => ({
    channel: "ui_chat_log",
    version,
    write_type: "json",
    step_action: "conversation",
    data: pack(
      JSON.stringify([message("user", `question ${version}`), message("agent", `answer ${version}`)]),
    ),
  });
  for (let written = 0; written < size; written += BLOBS_PER_CHECKPOINT * MESSAGES_PER_BLOB) {
    const threadTs = `a${String(written).padStart(8, "0")}`;
    await server.request("POST", `/${chat.id}/checkpoints`, {
      thread_ts: threadTs,
      parent_ts: chat.head,
      checkpoint: { id: threadTs },
      metadata: {},
      channel_blobs: Array.from({ length: BLOBS_PER_CHECKPOINT }, (_, index) => blob(`${written}.${index}`)),
    });
    chat.head = threadTs;
  }
  return chat;
}

/** Runs in the page. `delays` gets the time from each update's arrival to its listener's call. */
async function follow(options) {
  let arrived;
  window.WebSocket = class extends WebSocket {
    constructor(url) {
      super(url);
      this.addEventListener("message", () => {
        arrived = performance.now();
      });
    }
  };
  const { Chat } = await import("/assets/client.js");
  window.chat = new Chat(options);
  await new Promise((resolve) => chat.subscribe(({ fold }) => fold === "client" && resolve()));
  window.delays = [];
  chat.subscribe(() => delays.push(performance.now() - arrived));
}

/** Runs in the page. */
function reaches(threadTs) {
  return new Promise((resolve) => {
    const check = () => chat.state.cursor.thread_ts === threadTs && resolve(stop());
    const stop = chat.subscribe(check);
    check();
  });
}

async function open(browser, server, size) {
  const chat = await chatOf(server, size);
  const page = await browser.newPage();
  await page.goto(`${server.url}/healthz`);
  await page.evaluate(follow, { workflow: chat.id, token: await server.readerToken(chat.id) });
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable");
  const add = async () => page.evaluate(reaches, await chat.append([message("agent", "a new message")]));
  const cpuMs = async () => {
    const { metrics } = await devtools.send("Performance.getMetrics");
    return metrics.find(({ name }) => name === "ThreadTime").value * 1000;
  };
  return { page, add, cpuMs, cpu: [] };
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

const server = await startServer();
const browser = await launchBrowser();
try {
  const tabs = [];
  for (const size of SIZES) tabs.push(await open(browser, server, size));
  // The chats take turns, so that both meet the same load on the machine.
  for (let count = 0; count < WARM_UP + MEASURED; count++) {
    for (const { add, cpuMs, cpu } of tabs) {
      const before = await cpuMs();
      await add();
      cpu.push((await cpuMs()) - before);
    }
  }
  const row = ([short, long]) => ({
    [`${SIZES[0]} messages`]: Number(short.toFixed(1)),
    [`${SIZES[1]} messages`]: Number(long.toFixed(1)),
    ratio: Number((long / short).toFixed(2)),
  });
  const delays = await Promise.all(tabs.map(({ page }) => page.evaluate(() => delays)));
  console.table({
    "from the socket to the listener, ms": row(delays.map((each) => median(each.slice(-MEASURED)))),
    "main thread's CPU, ms": row(tabs.map(({ cpu }) => median(cpu.slice(-MEASURED)))),
  });
} finally {
  await Promise.all([browser.close(), server.close()]);
}
