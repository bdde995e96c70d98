import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { describe, expect, test } from "vitest";
import { pack, repository, skipBrowser } from "../support/index.mjs";
import { useWorld } from "./world.mjs";

const read = (path) => readFileSync(join(repository, "testdata", path), "utf8");

/**
 * Runs in the page. Parses a case's expectation and the client's messages alike, to one spelling: sorted keys,
 * no null field on a message, and each integer by its digits.
 */
function installCanonical() {
  const reviver = (_, value, { source }) => {
    if (typeof value === "number") return /^-?\d+$/.test(source) ? `#${source}` : `#${value}`;
    if (value?.constructor !== Object) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  };
  const withoutNulls = (message) =>
    Object.fromEntries(Object.entries(message).filter(([, value]) => value !== null));
  const canonical = (messages) => JSON.stringify(messages.map(withoutNulls));
  window.expected = (text, step) => canonical(JSON.parse(text, reviver).steps[step].expect.messages);
  window.spelled = (text) => canonical(JSON.parse(text, reviver));
  window.shown = (chat) => spelled(JSON.stringify(chat.state.messages));
  // Node 20 has no JSON.rawJSON, and would round the numbers that a case writes.
  window.exactValue = (text, step, blob) => {
    const exact = JSON.parse(text, (_, value, { source }) =>
      typeof value === "number" ? JSON.rawJSON(source) : value,
    );
    return JSON.stringify(exact.steps[step].write.channel_blobs[blob].value);
  };
}

describe.skipIf(skipBrowser())("conformance in Chromium", () => {
  const world = useWorld();

  test("the worker's steps, laid out as a page does, are the recorded messages of every transcript", async () => {
    const transcripts = read("module/transcripts.jsonl")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const bundle = (options) =>
      buildSync({ bundle: true, format: "esm", write: false, ...options }).outputFiles[0].text;
    const resolveDir = join(repository, "web/src/client");
    const contents = 'export * from "./fold-worker.ts"; export * from "./message-list.ts";';
    const WORKER_SOURCE = JSON.stringify(bundle({ entryPoints: [join(resolveDir, "worker.ts")] }));
    const script = bundle({ stdin: { contents, resolveDir }, define: { WORKER_SOURCE } });
    world.gateway.serve("/parts.js", "text/javascript", script);
    const { page } = await world.tab({ scriptURL: "/parts.js" });
    await page.evaluate(installCanonical);

    const outputs = await page.evaluate(async (transcripts) => {
      const module = await WebAssembly.compileStreaming(fetch("/fold.wasm"));
      const worker = await client.FoldWorker.start(module, [], new AbortController().signal);
      const layout = new client.MessageList();
      const outputs = { shown: {}, recorded: {} };
      for (const { name, items, alternatives, messages } of transcripts) {
        const steps = await worker.fold([], items);
        const laidOut = layout.update({ steps, alternatives: JSON.parse(alternatives) ?? {} }, []);
        outputs.shown[name] = spelled(JSON.stringify(laidOut));
        outputs.recorded[name] = spelled(messages);
      }
      return outputs;
    }, transcripts);
    expect(Object.keys(outputs.recorded).length).toBeGreaterThan(100);
    expect(outputs.shown).toEqual(outputs.recorded);
  });

  test("every case's messages come out of the client, in both fold modes", { timeout: 240_000 }, async () => {
    const tab = await world.tab();
    await tab.page.evaluate(installCanonical);
    let compared = 0;
    for (const name of readdirSync(join(repository, "testdata/conformance"))) {
      if (name.endsWith(".json")) compared += await replay(tab.page, name, read(`conformance/${name}`));
    }
    expect(compared).toBeGreaterThan(100);
    expect(tab.items.filter((item) => "value" in item).length).toBeGreaterThan(100);
  });

  /** Follows one case with two live chats, and returns how many of its steps were compared. */
  async function replay(page, name, text) {
    const steps = JSON.parse(text).steps;
    const isCheck = (step) => step.get === "messages" && step.expect;
    if (!steps.some(isCheck)) return 0;
    const workflow = await world.server.createWorkflow();
    await page.evaluate(
      (options) => {
        for (const chat of window.chats ?? []) chat.close();
        window.chats = ["client", "server"].map((fold) => new client.Chat({ ...options, fold }));
      },
      { workflow, token: world.server.signToken([workflow]) },
    );
    await page.waitForFunction(() => chats[0].state.fold === "client" && chats[1].state.source === "live");

    for (const [index, step] of steps.entries()) {
      if (step.write) {
        const response = await world.server.fetch(
          "POST",
          `/${workflow}/checkpoints`,
          await wire(page, text, index, step.write),
        );
        expect(response.status, `${name}, step ${index}`).toBe(step.status ?? 201);
      } else if (isCheck(step)) {
        const wanted = await page.evaluate((args) => expected(...args), [text, index]);
        await expect
          .poll(() => page.evaluate(() => chats.map(shown)), {
            message: `${name}, step ${index}`,
            interval: 5,
          })
          .toEqual([wanted, wanted]);
      }
    }
    return steps.filter(isCheck).length;
  }
});

/** A case's write as the API takes it. */
async function wire(page, text, step, write) {
  const body = structuredClone(write);
  for (const [index, blob] of Array.isArray(body.channel_blobs) ? body.channel_blobs.entries() : []) {
    if ("value" in blob) blob.text = await page.evaluate((args) => exactValue(...args), [text, step, index]);
    if ("text" in blob) Object.assign(blob, { data: pack(blob.text), text: undefined, value: undefined });
  }
  if (body.compressed_checkpoint?.constructor === Object) {
    body.compressed_checkpoint = pack(JSON.stringify(body.compressed_checkpoint));
  }
  return body;
}
