// Has the released commit write testdata/released. The README there has the command.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { API, message, repository, startChat, startServer } from "../support/index.mjs";
import { agentOn, play, tuplesOf } from "./agent.mjs";
import { releasedSaver, source } from "./source.mjs";

const THREAD = { configurable: { thread_id: "released-thread" } };
const keep = (name, data) => writeFileSync(join(repository, "testdata/released", name), data);

async function writeForks(server) {
  const chat = await startChat(server, { key: "forks", goal: "Forks, snapshots and pending writes" });
  const [question, answer] = [message("user", "Größe of 東京?"), message("agent", "Large.")];
  await chat.write({ channels: { status: "Planning", plan: { steps: ["look"] } } });
  await chat.append([question]);
  const fork = await chat.append([answer], { channels: { status: "idle" } });
  await chat.append([message("user", "first try"), message("agent", "one")]);
  const retry = message("user", "second try");
  await chat.append([retry], { parent: fork });
  await chat.snapshot([question, answer, retry, message("agent", "two", { secret: "not in the view" })]);
  await chat.append('[{"message_type":"tool","content":"nul \\u0000","tool_info":{"n":9007199254740993}}]');
  await chat.snapshot([retry, message("agent", "after a trim")], { channels: { status: "Execution" } });
  for (const threadTs of [fork, chat.head, "not-written-yet"]) {
    const write = (idx) => ({
      task: "task",
      idx,
      channel: "plan",
      write_type: "json",
      data: `"write ${idx}"`,
    });
    const batch = { thread_ts: threadTs, checkpoint_writes: [write(1), write(0), write(-3)] };
    await server.request("POST", `/${chat.id}/checkpoint_writes_batch`, batch);
  }
}

async function writeWholeStates(server) {
  const id = await server.createWorkflow({ key: "whole-states" });
  const log = ["user", "agent", "user", "agent"].map((type, index) => message(type, `whole ${index}`));
  const write = (threadTs, parentTs, values, more) =>
    server.request("POST", `/${id}/checkpoints`, {
      ...{ thread_ts: threadTs, parent_ts: parentTs, metadata: { step: threadTs } },
      checkpoint: { v: 1, channel_values: values },
      ...more,
    });
  await write("t1", null, { ui_chat_log: log.slice(0, 1), status: "running", files: { a: [1] } });
  await write("t2", "t1", { ui_chat_log: log.slice(0, 3), status: "running", files: { a: [1, 2], b: [] } });
  await write("t3", "t2", { ui_chat_log: log.slice(1), status: "idle" });
  await write("t4", null, { inner: true }, { checkpoint_ns: "sub:1" });
}

async function cursorOf(server, id, token) {
  const socket = new WebSocket(`${server.url.replace("http", "ws")}${API}/${id}/subscribe`);
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "subscribe", token, cursor: null }));
  const [{ data }] = await once(socket, "message");
  socket.close();
  const { cursor, items } = JSON.parse(data);
  return { cursor, steps: items.length };
}

/** Replies are kept as text, since JSON.parse would round their big numbers. */
async function answersOf(server, id) {
  const routes = ["", "/messages", "/messages?last=1", "/trace", "/checkpoints?per_page=100"];
  for (const row of await server.request("GET", `/${id}/checkpoints?per_page=100&checkpoint_ns=`)) {
    routes.push(`/messages?thread_ts=${row.thread_ts}`, `/branches?thread_ts=${row.thread_ts}`);
  }
  const replies = {};
  for (const route of routes) {
    const response = await server.fetch("GET", `/${id}${route}`);
    if (response.ok) replies[route] = await response.text();
  }
  const token = await server.readerToken(id, 60);
  return { id, replies, ...(await cursorOf(server, id, token)) };
}

async function record(name, database) {
  const server = await startServer({ database });
  await writeForks(server);
  await writeWholeStates(server);
  const saver = new (await releasedSaver())({ url: server.url, token: server.token });
  await play(agentOn(saver), THREAD);
  const empty = await server.createWorkflow();
  const deleted = await server.createWorkflow();
  await server.request("DELETE", `/${deleted}`);
  const workflows = [];
  for (const id of [1, 2, 3, empty]) workflows.push(await answersOf(server, id));
  const list = await (await server.fetch("GET", "")).text();
  const tuples = await tuplesOf(saver, THREAD);
  keep(`${name}-answers.json.gz`, gzipSync(JSON.stringify({ list, deleted, workflows, tuples })));
  if (name === "sqlite") keep("forks.jsonl", await (await server.fetch("GET", "/1/export")).text());
  await server.stop();
  if (name === "sqlite") keep("sqlite.db.gz", gzipSync(readFileSync(server.database)));
  await server.close();
}

process.env.CHATFOLD_BIN = join(source, "chatfold");
execFileSync("go", ["build", "-o", "chatfold", "."], { cwd: source, stdio: "inherit" });
await record("sqlite");
const postgres = process.env.CHATFOLD_TEST_POSTGRES;
await record("postgres", postgres);
keep("postgres.sql.gz", gzipSync(execFileSync("pg_dump", ["--no-owner", "--inserts", postgres])));
