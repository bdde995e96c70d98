// However a thread's last turn ended, a copy of it goes on as it would, and a redaction reaches all of it.
import { randomUUID } from "node:crypto";
import { createMiddleware, humanInTheLoopMiddleware } from "langchain";
import { describe, expect, test } from "vitest";
import { call, gate, openAi } from "./models.mjs";
import { useServer } from "./support.mjs";
import { openChat, toolOf } from "./turns.mjs";

const context = useServer({ args: ["--run-lease", "1s"] });
const thrown = () => {
  throw new Error("no");
};

/** Each gives the first reply's steps, and brings the chat to its standing. */
const STANDINGS = {
  finished: { steps: (secret) => [secret] },
  stopped: { steps: (secret) => [secret, gate()], end: (chat) => chat.post({ type: "stop" }) },
  lost: { steps: (secret) => [secret, gate()], end: (chat) => chat.kill() },
  "lost in a tool": { steps: (secret) => [secret, ...call("slow", { secret })], end: (chat) => chat.kill() },
  failed: {
    steps: (secret) => [secret, ...call("echo", { secret }), ...call("fail")],
    middleware: () => createMiddleware({ name: "Throw", wrapToolCall: (request, next) => next(request) }),
  },
  "held for a guardrail": {
    steps: (secret) => [secret],
    middleware: () =>
      createMiddleware({
        name: "Guard",
        afterModel: ({ messages }) => (messages.at(-1).text === "Next" ? undefined : thrown()),
      }),
  },
  waiting: {
    steps: (secret) => [secret, ...call("echo", { secret })],
    middleware: () => humanInTheLoopMiddleware({ interruptOn: { echo: true } }),
    next: (chat) => chat.decide({ type: "approve" }),
  },
};

async function reach({ steps, end, middleware }) {
  const secret = `sk-${randomUUID()}`;
  const model = openAi(() => (model.requests.length === 1 ? steps(secret) : ["Next"]));
  const tools = [toolOf("slow", gate), toolOf("fail", thrown), toolOf("echo", (args) => args.secret)];
  const build = { model, tools, middleware: middleware ? [middleware()] : [] };
  const chat = await openChat(context, build);
  await chat.post({ type: "send", text: `Use ${secret}` });
  if (end) {
    await expect.poll(async () => (await chat.drafts()).join()).toMatch(/text: sk-|running: slow/);
    await end(chat);
  }
  await expect.poll(async () => (await chat.run()).state).not.toBe("running");
  return { chat, build, model, secret };
}

const retry = async (chat) => chat.act({ type: "retry", run: (await chat.run()).id });

describe.each(Object.entries(STANDINGS))("a thread that is %s", (name, standing) => {
  const ways = [["goes on", standing.next ?? ((chat) => chat.say("More"))]];
  if (name === "lost") ways.push(["is retried", retry]);

  test.each(ways)("has a copy that %s as it does", async (_, next) => {
    const { chat, build, model } = await reach(standing);
    const key = randomUUID();
    await context.server.copy(chat.workflow, key);
    const copy = await openChat(context, build, {}, key);
    expect(await copy.entries()).toEqual(await chat.entries());
    expect(await copy.drafts()).toEqual(await chat.drafts());

    expect(await next(copy)).toBe("finished");
    const toldByCopy = model.requests.at(-1);
    expect(await next(chat)).toBe("finished");
    expect(toldByCopy).toEqual(model.requests.at(-1));
    expect(await copy.lines()).toEqual(await chat.lines());
  });

  test.each(ways)("keeps nothing of a redacted text when it %s", async (_, next) => {
    const { chat, model, secret } = await reach(standing);
    await context.server.request("POST", `/${chat.workflow}/redactions`, { text: secret });
    const everything = async () => {
      const routes = ["", "/run", "/trace", "/messages", "/checkpoints"];
      const replies = await Promise.all(
        routes.map((route) => context.server.request("GET", `/${chat.workflow}${route}`)),
      );
      return JSON.stringify([
        replies,
        model.requests.slice(1),
        await chat.process().agent.getState(chat.config),
      ]);
    };
    expect(await everything()).not.toContain(secret);
    expect(await next(chat)).toBe("finished");
    expect(await everything()).not.toContain(secret);
    expect((await chat.lines()).at(-1)).toBe("agent: Next");
  });
});
