// One chat as the panel would drive it, for tests of runs.
import { randomUUID } from "node:crypto";
import { tool } from "@langchain/core/tools";
import { createAgent } from "langchain";
import { expect } from "vitest";
import { z } from "zod";
import { startProxy } from "./support.mjs";

export function toolOf(name, run) {
  return tool(run, { name, description: name, schema: z.looseObject({}) });
}

/** `build` is the options of `createAgent`, or a function from a saver to a graph. Each action gets a new saver. */
export async function openChat(context, build, saverOptions = {}, threadId = randomUUID()) {
  const proxy = await startProxy(context.server);
  const { workflow } = await context.saver().readerAccess(threadId);
  const config = { configurable: { thread_id: threadId } };
  const shownDrafts = new Set();
  proxy.afterEach = async ({ body }) => {
    if (!body?.runs?.some(({ updates }) => updates)) return;
    const { drafts = [] } = await (await context.server.fetch("GET", `/${workflow}/run`)).json();
    for (const { text } of drafts) if (text) shownDrafts.add(text);
  };
  const chat = {
    proxy,
    threadId,
    workflow,
    config,
    errors: [],
    process() {
      const saver = context.saver({ url: proxy.url, retries: 0, ...saverOptions });
      const agent =
        typeof build === "function" ? build(saver) : createAgent({ ...build, checkpointer: saver });
      return { saver, agent };
    },
    post(action, options) {
      const { saver, agent } = chat.process();
      const onError = (error) => chat.errors.push(error);
      return saver.handle(
        agent,
        threadId,
        { id: randomUUID(), workflow, ...action },
        { onError, ...options },
      );
    },
    /** Posts an action, and gives the state in which its run ends. */
    async act(action, options) {
      const outcome = await (await chat.post(action, options)).done;
      return outcome?.state;
    },
    say: (text, options) => chat.act({ type: "send", text }, options),
    async answer(value, index = 0) {
      const { id, interrupts } = await chat.run();
      return chat.act({ type: "answer", run: id, answers: { [interrupts[index].id]: value } });
    },
    decide: (decision, index) => chat.answer({ decisions: [decision] }, index),
    /** Cuts the latest run's process off for good, and waits until its lease has run out. */
    async kill() {
      const { id } = await chat.run();
      const isItsOwn = ({ bodies: [body] }) => body?.run === id || body?.runs?.[0].run === id;
      proxy.intercept = (request, forward) => (isItsOwn(request) ? undefined : forward());
      await expect.poll(chat.run).toMatchObject({ state: "lost" });
    },
    run: async () => (await context.server.request("GET", `/${workflow}/run`)).run,
    /** Each part as "type: text", and each running thing as "running: name". */
    async drafts() {
      const { drafts } = await context.server.request("GET", `/${workflow}/run`);
      return drafts.map(({ running, type, text }) =>
        running ? `running: ${running.name}` : `${type}: ${text}`,
      );
    },
    showsDrafts: (...drafts) => expect.poll(chat.drafts).toEqual(drafts),
    entries: () => context.server.messages(workflow),
    /** Each entry as "type: content", with its status unless that is success. */
    lines: async () =>
      (await chat.entries()).map(
        ({ message_type: type, content, status }) =>
          `${type}${status === "success" ? "" : ` (${status})`}: ${content}`,
      ),
    /** What was sent of drafts. */
    updates: () =>
      proxy.requests.flatMap(({ body }) => body?.runs ?? []).flatMap(({ updates }) => updates ?? []),
    /** The key of the first draft that a model's words were sent for. */
    firstDraft: () => chat.updates().find(({ events }) => events?.length > 0).draft,
    /** All that readers could ever get: each entry that was stored, and the drafts as they stood after each request. */
    shared: async () => JSON.stringify([await context.stored(workflow), ...shownDrafts]),
  };
  return chat;
}

/** Long enough for a draft, if there were one, to be sent: two more requests have left. */
export async function draftsHadTheirChance(chat) {
  const count = () => chat.proxy.requests.filter(({ url }) => url.endsWith("/drafts")).length;
  const before = count();
  await expect.poll(count).toBeGreaterThan(before + 1);
}
