import { setTimeout } from "node:timers/promises";
import { message, pack, startRun } from "../test/support/index.mjs";

const ANSWER = `Here is **the change**, with a [link](https://example.com).\n\n${"Some prose. ".repeat(120)}

\`\`\`ts\n${'const total = lines.reduce((sum, line) => sum + line.price, 0); // "cents"\n'.repeat(20)}\`\`\``;
const LONG_ANSWER = `${ANSWER}\n\n`.repeat(7).slice(0, 20_000);

/** Runs `action` under a trace, and sums up the tasks of the page's main thread. */
async function tasksDuring(browser, page, action) {
  await browser.startTracing(page, {
    categories: ["disabled-by-default-devtools.timeline", "blink.user_timing"],
  });
  await page.evaluate(() => performance.mark("main thread"));
  await action();
  const { traceEvents } = JSON.parse(await browser.stopTracing());
  const main = traceEvents.find(({ name }) => name === "main thread");
  const tasks = traceEvents.filter(
    ({ name, pid, tid, dur }) => name === "RunTask" && pid === main.pid && tid === main.tid && dur,
  );
  const longest = (field) =>
    Math.round(tasks.reduce((most, task) => Math.max(most, task[field] ?? 0), 0) / 1000);
  return {
    "longest task, ms": longest("dur"),
    "most CPU in a task, ms": longest("tdur"),
    "tasks over 50 ms": tasks.filter(({ dur }) => dur > 50_000).length,
  };
}

export async function measureSmoothness(browser, server, workflow) {
  const { total, messages } = await server.request("GET", `/${workflow}/messages?last=1`);
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.goto(`${server.url}/?workflow=${workflow}#token=${server.token}`);
  // Waiting inside the page, and not by Playwright's selectors, keeps their script out of the trace.
  const showsTotal = (count) =>
    page.evaluate(async (wanted) => {
      const shown = () =>
        document.querySelector("[data-fold=client]")?.shadowRoot.querySelector("article")?.ariaSetSize;
      while (Number(shown()) !== wanted) await new Promise(requestAnimationFrame);
    }, count);
  await showsTotal(total);
  await page.evaluate(() => {
    const feed = document.querySelector("chatfold-panel").shadowRoot.querySelector(".feed");
    window.mostRows = 0;
    new MutationObserver(() => {
      mostRows = Math.max(mostRows, feed.childElementCount);
    }).observe(feed, { childList: true });
  });

  let parent = messages[0].thread_ts;
  let added = 0;
  async function add(entry) {
    const threadTs = `${messages[0].thread_ts}-${String(++added).padStart(2, "0")}`;
    const data = pack(JSON.stringify([entry]));
    await server.request("POST", `/${workflow}/checkpoints`, {
      thread_ts: threadTs,
      parent_ts: parent,
      checkpoint: { id: threadTs },
      metadata: {},
      channel_blobs: [
        {
          channel: "ui_chat_log",
          version: threadTs,
          write_type: "json",
          step_action: "conversation",
          data,
        },
      ],
    });
    parent = threadTs;
    await showsTotal(total + added);
  }

  async function addMessages() {
    for (let count = 0; count < 30; count++) await add(message("agent", ANSWER));
  }

  /** At a writer's pace of one request in 50 ms, and then the message that takes the draft's place. */
  async function stream() {
    const run = await startRun({ server, id: workflow });
    for (let start = 0; start < LONG_ANSWER.length; start += 100) {
      await Promise.all([run.say(run.id, LONG_ANSWER.slice(start, start + 100)), setTimeout(50)]);
    }
    await add(message("agent", LONG_ANSWER, { chatfold: { draft: run.id } }));
    await run.end();
    await setTimeout(500);
  }

  async function wheel() {
    await page.mouse.move(800, 400);
    for (let turn = 0; turn < 300; turn++) await page.mouse.wheel(0, -240);
  }

  const drag = () =>
    page.evaluate(async () => {
      const list = document.querySelector("chatfold-panel").shadowRoot.querySelector(".scroller");
      for (let percent = 99; percent >= 0; percent--) {
        list.scrollTop = (list.scrollHeight * percent) / 100;
        await new Promise(requestAnimationFrame);
      }
    });

  async function search() {
    await page.keyboard.type("the change", { delay: 100 });
    await page.evaluate(async () => {
      const output = document.querySelector("chatfold-panel").shadowRoot.querySelector("output");
      while (!output.textContent) await new Promise(requestAnimationFrame);
    });
  }

  const phases = {
    "30 new messages": await tasksDuring(browser, page, addMessages),
    "a 20,000-character answer streams": await tasksDuring(browser, page, stream),
    "300 turns of the wheel": await tasksDuring(browser, page, wheel),
    "100 jumps to the top": await tasksDuring(browser, page, drag),
  };
  await page.getByRole("button", { name: "Search" }).click();
  phases["typing a search"] = await tasksDuring(browser, page, search);
  console.log(`\n${total} messages, of which the DOM held at most ${await page.evaluate(() => mostRows)}`);
  console.table(phases);
  await page.close();
}
