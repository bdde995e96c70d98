// Bad input, a server in trouble, and threads that change behind the saver's back.
import { randomUUID } from "node:crypto";
import { inspect } from "node:util";
import { emptyCheckpoint, MessagesDeltaValue } from "@langchain/langgraph";
import { JsonPlusSerializer } from "@langchain/langgraph-checkpoint";
import { expect, onTestFinished, test } from "vitest";
import { startChat, startServer } from "../support/index.mjs";
import { at, collect, lineGraph, newThread, say, startProxy, texts, useServer } from "./support.mjs";

const context = useServer();

const METADATA = { source: "loop", step: 0, parents: {} };

test.each([
  ["a 429", () => new Response(null, { status: 429 })],
  ["a 503", () => new Response(null, { status: 503 })],
  ["a proxy's 502 page", () => new Response("<h1>Bad gateway</h1>", { status: 502 })],
  ["a proxy's 404", () => new Response("Not found", { status: 404 })],
  ["a lost request", () => {}],
  ["a lost reply", (forward) => forward().then(() => {})],
  ["half a reply", (_, outgoing) => new Promise((sent) => outgoing.write("[", () => sent()))],
])("a turn is stored once when every request first meets %s", async (_, fail) => {
  const proxy = await startProxy(context.server);
  const [saver, thread] = [context.twin({ url: proxy.url }), newThread()];
  const failed = new Set();
  proxy.intercept = (request, forward, outgoing) => {
    const key = JSON.stringify(request);
    if (failed.has(key)) return forward();
    failed.add(key);
    return fail(forward, outgoing);
  };
  await lineGraph(saver).invoke(say("a"), thread);
  proxy.intercept = (_, forward) => forward();

  expect(await context.lines(thread)).toEqual(["user: a", "agent: re a"]);
  expect(await saver.expectSameHistory(thread)).toHaveLength(3);
});

test("a retry waits as long as Retry-After says, and the last failure is thrown", async () => {
  const proxy = await startProxy(context.server);
  const times = [];
  proxy.intercept = () => {
    times.push(performance.now());
    return Response.json({ message: "database is down" }, { status: 503, headers: { "retry-after": "1" } });
  };
  const reading = context.saver({ url: proxy.url, retries: 1 }).getTuple(newThread());

  await expect(reading).rejects.toMatchObject({
    status: 503,
    message: expect.stringMatching(/database is down/),
  });
  expect(times).toHaveLength(2);
  expect(times[1] - times[0]).toBeGreaterThan(950);
});

test.each([301, 400, 401, 403, 409, 413, 500])("a %i fails the run at once", async (status) => {
  const proxy = await startProxy(context.server);
  proxy.intercept = ({ bodies }, forward) =>
    bodies.some((body) => body.checkpoint)
      ? Response.json({ message: "the cause" }, { status, headers: { location: "/" } })
      : forward();
  const run = lineGraph(context.saver({ url: proxy.url })).invoke(say("a"), newThread());

  await expect(run).rejects.toMatchObject({ status, message: expect.stringMatching(/the cause/) });
  expect(proxy.requests.filter(({ body }) => body?.checkpoint)).toHaveLength(1);
});

test("the server's refusals name their cause", async () => {
  const [saver, thread, checkpoint] = [context.saver(), newThread(), emptyCheckpoint()];
  await saver.put(thread, checkpoint, METADATA, {});

  await expect(saver.put(at(thread, "other"), checkpoint, METADATA, {})).rejects.toThrow(/409 .*parent/);
  await expect(saver.readerAccess("t".repeat(256))).rejects.toThrow(/400 .*key/);
  await expect(context.saver({ token: "wrong" }).getTuple(thread)).rejects.toThrow(/401 .*token/);
});

test("an address that is not chatfold's fails, and does not pass for an empty thread", async () => {
  const proxy = await startProxy(context.server);
  const saver = context.saver({ url: proxy.url, retries: 0 });
  proxy.intercept = () => new Response("Not found", { status: 404 });
  await expect(saver.getTuple(newThread())).rejects.toThrow("404");
  await expect(collect(saver.list({}))).rejects.toThrow("404");
  proxy.intercept = () => new Response("<!doctype html>");
  await expect(saver.getTuple(newThread())).rejects.toThrow("is url a chatfold server?");
  proxy.intercept = () => {};
  await expect(saver.getTuple(newThread())).rejects.toThrow(`no answer from ${proxy.url}`);
});

test.each([
  [{ url: undefined }, /url must be/],
  [{ url: "localhost:8080" }, /url must be/],
  [{ url: "http://user:secret@127.0.0.1" }, /without credentials$/],
  [{ token: undefined }, /token must be/],
  [{ token: "sec\nret" }, /printable ASCII$/],
  [{ retries: -1 }, /retries must be/],
  [{ baselineBytes: 0 }, /baselineBytes must be/],
  [{ fetch: "yes" }, /fetch must be/],
  [{ messagesChannel: "" }, /messagesChannel must be/],
])("the options %j are refused", (options, reason) => {
  expect(() => context.saver(options)).toThrow(reason);
});

test("a run without a thread id says so", async () => {
  await expect(lineGraph(context.saver()).invoke(say("a"))).rejects.toThrow(/thread_id/);
});

test("printing a saver does not print its token", () => {
  const saver = context.saver();
  expect(inspect(saver, { depth: null }) + JSON.stringify(saver)).not.toContain(context.server.token);
});

test("a prefix keeps threads apart, and reading creates no workflow", async () => {
  const [one, two] = [`${randomUUID()}/`, `${randomUUID()}/`];
  const thread = { configurable: { thread_id: " a&b=é/?#+ " } };
  const withKey = (key) => context.server.request("GET", `?${new URLSearchParams({ key })}`);
  await lineGraph(context.saver({ prefix: one })).invoke(say("a"), thread);

  expect(await context.saver({ prefix: two }).getTuple(thread)).toBeUndefined();
  expect(await collect(context.saver({ prefix: two }).list({}))).toEqual([]);
  expect(await withKey(two + thread.configurable.thread_id)).toEqual([]);
  expect(await withKey(one + thread.configurable.thread_id)).toHaveLength(1);
  const listed = await collect(context.saver({ prefix: one }).list({}));
  expect(listed.map(({ config }) => config)).toMatchObject([thread, thread, thread]);
});

test("another writer's workflow is not taken for a thread", async () => {
  const thread = newThread();
  await (await startChat(context.server, { key: thread.configurable.thread_id })).write();

  await expect(context.saver().getTuple(thread)).rejects.toThrow("another writer's data");
  expect(await collect(context.saver().list(thread))).toEqual([]);
});

test("a thread that another saver deletes, or begins again, is seen as it now is", async () => {
  const [saver, other, thread] = [context.saver(), context.saver(), newThread()];
  await lineGraph(saver).invoke(say("a"), thread);
  await other.deleteThread(thread.configurable.thread_id);
  await lineGraph(other).invoke(say("b"), thread);
  expect(texts(await lineGraph(saver).invoke(say("c"), thread))).toEqual(["b", "re b", "c", "re c"]);

  await other.deleteThread(thread.configurable.thread_id);
  expect(texts(await lineGraph(saver).invoke(say("d"), thread))).toEqual(["d", "re d"]);
  expect(await context.lines(thread)).toEqual(["user: d", "agent: re d"]);
});

test("a graph whose thread is deleted under it fails, and does not make the thread again", async () => {
  const [saver, thread] = [context.saver(), newThread()];
  const erase = async () => {
    await saver.deleteThread(thread.configurable.thread_id);
    return say("b");
  };
  const run = lineGraph(saver, { nodes: { erase } }).invoke(say("a"), { ...thread, durability: "sync" });

  await expect(run).rejects.toThrow("the thread was deleted");
  expect(await context.server.request("GET", `?key=${thread.configurable.thread_id}`)).toEqual([]);
});

test.each([
  ["plain text", () => new Response("Not found", { status: 404 })],
  ["JSON", () => Response.json({ message: "no route", code: "not_found" }, { status: 404 })],
])("a proxy's 404 in %s is not taken for an empty or a deleted thread", async (_, notFound) => {
  const proxy = await startProxy(context.server);
  const [saver, thread] = [context.saver({ url: proxy.url }), newThread()];
  const failOnce = (method) => {
    proxy.intercept = (request, forward) => {
      if (request.method !== method) return forward();
      proxy.intercept = (_, forward) => forward();
      return notFound();
    };
  };
  await lineGraph(saver).invoke(say("a"), thread);
  failOnce("GET");
  expect(texts(await lineGraph(saver).invoke(say("b"), thread))).toEqual(["a", "re a", "b", "re b"]);
  failOnce("DELETE");
  await saver.deleteThread(thread.configurable.thread_id);
  expect(await context.saver().getTuple(thread)).toBeUndefined();
});

test("a fetch of the user's makes every request, with the same retries", async () => {
  const thread = newThread();
  let calls = 0;
  const viaProxy = (url, init) => {
    calls += 1;
    if (calls === 1) throw new TypeError("fetch failed");
    return fetch(url.replace("http://127.0.0.1:1", context.server.url), init);
  };
  const saver = context.saver({ url: "http://127.0.0.1:1", fetch: viaProxy });
  await lineGraph(saver).invoke(say("a"), thread);

  expect(await context.lines(thread)).toEqual(["user: a", "agent: re a"]);
  await saver.deleteThread(thread.configurable.thread_id);
  expect(await saver.getTuple(thread)).toBeUndefined();
});

test("a remembered workflow id does not lead into another thread of a replaced database", async () => {
  const { token } = context.server;
  const servers = await Promise.all([startServer({ token }), startServer({ token })]);
  onTestFinished(() => Promise.all(servers.map((server) => server.close())));
  const target = { url: servers[0].url };
  const [saver, thread] = [context.saver({ url: (await startProxy(target)).url }), newThread()];
  await lineGraph(saver).invoke(say("a"), thread);
  target.url = servers[1].url;
  await lineGraph(context.saver(target)).invoke(say("someone else's"), newThread());

  expect(texts(await lineGraph(saver).invoke(say("b"), thread))).toEqual(["b", "re b"]);
});

test("a DeltaChannel's history follows parents whose ids are out of order", async () => {
  const saver = context.twin();
  let config = newThread();
  for (const id of ["b", "e", "a", "d", "c"]) {
    config = await saver.put(config, { ...emptyCheckpoint(), id }, METADATA, {});
    await saver.putWrites(config, [["log", id]], "task");
  }

  const { log } = await saver.getDeltaChannelHistory({ config, channels: ["log"] });
  expect(log.writes.map(([, , id]) => id)).toEqual(["b", "e", "a", "d"]);
});

test.each([undefined, { messages: MessagesDeltaValue }])(
  "a serializer need not write JSON (%#)",
  async (state) => {
    const json = new JsonPlusSerializer();
    const serde = {
      dumpsTyped: async (value) => ["reversed", (await json.dumpsTyped(value))[1].toReversed()],
      loadsTyped: (type, data) =>
        json.loadsTyped(type === "reversed" ? "json" : "unknown", data.toReversed()),
    };
    expect(() => context.saver({ serde })).toThrow(/give chat: true .* in clear, or chat: false/);
    expect(() => context.saver({ serde: json })).not.toThrow();
    const [saver, thread] = [context.twin({ serde, chat: true }), newThread()];
    for (const text of ["a", "b"]) await lineGraph(saver, { state }).invoke(say(text), thread);

    expect(await context.lines(thread)).toEqual(["user: a", "agent: re a", "user: b", "agent: re b"]);
    await saver.expectSameHistory(thread);
  },
);
