// The systems under test. Each takes the delay of its hops, if any, but for the subscriber's. Starting one gives:
//   writer: the process of writer.mjs        pids(): by role, the processes whose CPU counts
//   newAnswer(): an id                       subscribe(id, onText): resolves to { bytes, close() }
//   counters(): { transactions, fsyncs }, where the system has such things
//   settle(), if its counters need time to leave the setting up behind
import { fork, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { get } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { build } from "esbuild";
import pg from "pg";
import { createClient } from "redis";
import WebSocket from "ws";
import { API, repository, startServer } from "../../test/support/index.mjs";
import { startLink } from "../support/link.mjs";
import { postgresPids } from "../support/measures.mjs";

async function startChild(file, argument, env) {
  const child = fork(new URL(file, import.meta.url), [argument], { env: { ...process.env, ...env } });
  const [greeting] = await once(child, "message");
  return Object.assign(child, { greeting });
}

const startWriter = (settings, env) => startChild("writer.mjs", JSON.stringify(settings), env);

/** The saver's own draft writer, which the package does not export. */
async function bundleDraftWriter() {
  const outfile = join(repository, "web/.cache/draft-writer.mjs");
  const modules = ["http.ts", "turns.ts", "drafts.ts", "draft-sender.ts", "../langgraph/node-http.ts"];
  const contents = modules.map((name) => `export * from "./${name}";`).join("\n");
  const stdin = { contents, resolveDir: join(repository, "web/src/agent") };
  await build({ stdin, outfile, bundle: true, format: "esm", platform: "node", packages: "external" });
  return outfile;
}

const linkTo = (url, delayMs) => (delayMs ? startLink(url, delayMs) : { url, close() {} });

export async function startChatfold(delayMs) {
  const database = process.env.CHATFOLD_TEST_POSTGRES;
  const toDatabase = await linkTo(database, delayMs);
  const near = await startServer({ database: toDatabase.url });
  const toNear = await linkTo(near.url, delayMs);
  const far = await startServer({ database: toDatabase.url, token: near.token });
  const bundle = await bundleDraftWriter();
  const writer = await startWriter({ kind: "chatfold", url: toNear.url, token: near.token, bundle });
  const sql = new pg.Client(database);
  await sql.connect();
  return {
    writer,
    pids: () => ({
      writer: writer.pid,
      "first node": near.pid,
      "second node": far.pid,
      store: postgresPids(),
    }),
    newAnswer: () => near.createWorkflow(),
    subscribe: (id, onText) => subscribeBySocket(far, id, onText),
    /** An idle connection reports its counts ten seconds late, or as it ends. Nodes open new ones. */
    async settle() {
      await sleep(1500);
      await sql.query(`SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
        WHERE state = 'idle' AND state_change < now() - interval '1 second' AND query NOT ILIKE 'listen %'`);
    },
    /** Each transaction that writes or notifies takes an id. */
    async counters() {
      const { rows } = await sql.query(`SELECT (SELECT wal_sync FROM pg_stat_wal)::int AS fsyncs,
        pg_current_xact_id()::text::int AS transactions`);
      return rows[0];
    },
    async close() {
      writer.kill();
      await Promise.all([near.close(), far.close(), sql.end()]);
      for (const link of [toNear, toDatabase]) link.close();
    },
  };
}

export function subscribeBySocket(server, id, onText) {
  const socket = new WebSocket(`${server.url.replace("http", "ws")}${API}/${id}/subscribe`);
  const subscriber = { bytes: 0, close: () => socket.terminate() };
  const subscribe = { type: "subscribe", token: server.signToken([id]), features: ["runs"] };
  return new Promise((resolve, reject) => {
    socket.on("error", reject).on("open", () => socket.send(JSON.stringify(subscribe)));
    socket.on("message", (data) => {
      subscriber.bytes += data.length;
      const { type, changes = [] } = JSON.parse(data);
      for (const { text, type } of changes) if (text && type !== "native") onText(text);
      if (type === "run") resolve(subscriber);
    });
  });
}

async function subscribeByEvents(url, onText) {
  const request = get(url, { agent: false });
  const [response] = await once(request, "response");
  const subscriber = { bytes: 0, close: () => request.destroy() };
  let rest = "";
  response.setEncoding("utf8").on("error", () => {}); // closing it is one
  response.on("data", (chunk) => {
    subscriber.bytes += chunk.length;
    const events = (rest + chunk).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      if (!event.startsWith("event: control")) onText(event.slice(event.indexOf("data:") + "data:".length));
    }
  });
  return subscriber;
}

export async function startRedis() {
  const probe = createServer();
  await once(probe.listen(0, "127.0.0.1"), "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const flags = ["--port", port, "--bind", "127.0.0.1", "--save", "", "--appendonly", "no"];
  const redis = spawn("redis-server", flags, { stdio: ["ignore", "pipe", "inherit"] });
  process.once("exit", () => redis.kill());
  for await (const line of createInterface(redis.stdout)) {
    if (line.includes("Ready to accept")) return Object.assign(redis, { url: `redis://127.0.0.1:${port}` });
  }
  throw new Error("redis-server did not start");
}

export async function startResumable(delayMs) {
  const redis = await startRedis();
  const link = await linkTo(redis.url, delayMs);
  const far = await startChild("peer-server.mjs", "resumable", { REDIS_URL: link.url });
  const writer = await startWriter({ kind: "resumable" }, { REDIS_URL: link.url });
  const client = await createClient({ url: redis.url }).connect();
  return {
    writer,
    pids: () => ({ writer: writer.pid, "second node": far.pid, store: redis.pid }),
    newAnswer: randomUUID,
    subscribe: (id, onText) => subscribeByEvents(`${far.greeting}/${id}`, onText),
    async counters() {
      const [, commands] = (await client.info("stats")).match(/total_commands_processed:(\d+)/);
      return { transactions: Number(commands) };
    },
    async close() {
      await client.close();
      await Promise.all([writer, far].map((child) => child.kill() && once(child, "exit")));
      redis.kill();
      link.close();
    },
  };
}

export async function startDurable(delayMs) {
  const server = await startChild("peer-server.mjs", "durable");
  const link = await linkTo(server.greeting, delayMs);
  const writer = await startWriter({ kind: "durable", url: link.url });
  return {
    writer,
    pids: () => ({ writer: writer.pid, store: server.pid }),
    newAnswer: randomUUID,
    subscribe: (id, onText) => subscribeByEvents(`${server.greeting}/${id}?offset=-1&live=sse`, onText),
    counters: () => ({}),
    close() {
      writer.kill();
      server.kill();
      link.close();
    },
  };
}
