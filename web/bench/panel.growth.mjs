// Measures what one new message costs the page in a short and in a long chat.
import { launchBrowser, message, startChat, startServer } from "../test/support/index.mjs";

const SIZES = [1000, 100_000];
const WARM_UP = 10;
const MEASURED = 40;

/** Runs in the page. Resolves after the frame that shows this many messages. */
async function shows(count) {
  const total = () =>
    document.querySelector("[data-fold=client]")?.shadowRoot.querySelector("article")?.ariaSetSize;
  while (Number(total()) !== count) await new Promise((resolve) => setTimeout(resolve, 20));
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
}

async function open(browser, server, size) {
  const chat = await startChat(server);
  const entry = (_, number) => message(number % 2 ? "agent" : "user", `message ${number}`);
  for (let written = 0; written < size; written += 500) await chat.append(Array.from({ length: 500 }, entry));
  const page = await browser.newPage();
  await page.goto(`${server.url}/?workflow=${chat.id}#token=${await server.readerToken(chat.id)}`);
  await page.evaluate(shows, size);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const cpuMs = async () => {
    const { metrics } = await devtools.send("Performance.getMetrics");
    return metrics.find(({ name }) => name === "TaskDuration").value * 1000;
  };
  let count = size;
  async function costOfOneMore() {
    const before = await cpuMs();
    await chat.append([message("agent", "A **new** message")]);
    await page.evaluate(shows, ++count);
    return (await cpuMs()) - before;
  }
  return { page, costOfOneMore };
}

/** The chats take turns, so that both meet the same load on the machine. */
async function measure(tabs) {
  const costs = tabs.map(() => []);
  for (let round = 0; round < WARM_UP + MEASURED; round++) {
    for (const [at, tab] of tabs.entries()) costs[at].push(await tab.costOfOneMore());
  }
  const [short, long] = costs.map((each) => each.slice(WARM_UP).sort((a, b) => a - b)[MEASURED / 2]);
  return {
    [`${SIZES[0]} messages`]: Number(short.toFixed(1)),
    [`${SIZES[1]} messages`]: Number(long.toFixed(1)),
    ratio: Number((long / short).toFixed(2)),
  };
}

const server = await startServer();
const browser = await launchBrowser();
try {
  const tabs = [];
  for (const size of SIZES) tabs.push(await open(browser, server, size));
  const atEnd = await measure(tabs);
  for (const { page } of tabs)
    await page
      .locator("chatfold-panel .scroller")
      .evaluate((list) => list.scrollTo(0, list.scrollHeight / 2));
  console.log("The main thread's CPU for a new message, from the socket to the paint, in ms");
  console.table({ "reading at the end": atEnd, "reading in the middle": await measure(tabs) });
} finally {
  await Promise.all([browser.close(), server.close()]);
}
