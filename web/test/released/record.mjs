// Has a released commit write testdata/released. The README there has the command.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { API, message, pack, repository, startChat, startServer } from "../support/index.mjs";
import { agentOn, play, tuplesOf } from "./agent.mjs";
import { releasedSaver, sourceOf, useServerOf } from "./source.mjs";

const format = Number(process.argv[2]);
const source = sourceOf({ 1: "37c3931", 2: "2916c23" }[format]);
const THREAD = { configurable: { thread_id: "released-thread" } };
const keep = (name, data) => writeFileSync(join(repository, `testdata/released/format${format}`, name), data);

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

/** Uses what format 2 added. Its texts are long enough to be cut into pieces. */
async function writeOwned(server) {
  const description = { key: "owned", owner: "ann", title: "Invoices", metadata: { team: 7 } };
  const chat = await startChat(server, description);
  const long = (topic) => Array.from({ length: 150 }, (_, line) => `${topic} ${line}: "Größe" ✓`).join("\n");
  const log = [message("user", `My key is sk-live-0123456789. ${long("question")}`)];
  const file = JSON.stringify({ mime_type: "text/plain", data: btoa("notes ".repeat(200)) });
  const blob = {
    channel: "chatfold:attachment",
    version: "f1",
    write_type: "json",
    step_action: "compaction",
  };
  await chat.append(log, { blobs: [{ ...blob, data: pack(file) }] });
  for (let turn = 0; turn < 4; turn++) {
    log.push(message("agent", long(`answer ${turn}`)));
    await chat.snapshot(log, { channels: { status: `turn ${turn}` } });
  }
  const write = { task: "task", idx: 0, channel: "messages", write_type: "json", data: JSON.stringify(log) };
  const post = (route, body) => server.request("POST", `/${chat.id}${route}`, body);
  await post("/checkpoint_writes_batch", { thread_ts: chat.head, checkpoint_writes: [write] });
  await post("/redactions", { text: "sk-live-0123456789" });
  await chat.append([
    { ...log[1], content: "edited", chatfold: { edit: true } },
    message("user", "and now?"),
  ]);
  await post("/runs", { id: "turn", holder: "me" });
  await post("/runs/end", {
    run: "turn",
    state: "waiting",
    interrupts: [{ id: "i1", value: "Which region?" }],
  });
  return chat.id;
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
  if (format > 1) routes.push("/attempts", "/run", "/attachments/f1");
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
  const saver = new (await releasedSaver(source))({ url: server.url, token: server.token });
  await play(agentOn(saver), THREAD);
  const empty = await server.createWorkflow();
  const owned = format > 1 ? [await writeOwned(server)] : [];
  const deleted = await server.createWorkflow();
  await server.request("DELETE", `/${deleted}`);
  const workflows = [];
  for (const id of [1, 2, 3, empty, ...owned]) workflows.push(await answersOf(server, id));
  const list = await (await server.fetch("GET", "")).text();
  const tuples = await tuplesOf(saver, THREAD);
  keep(`${name}-answers.json.gz`, gzipSync(JSON.stringify({ list, deleted, workflows, tuples })));
  if (name === "sqlite") {
    const exported = async (id) => (await server.fetch("GET", `/${id}/export`)).text();
    keep("forks.jsonl", await exported(1));
    for (const id of owned) keep("owned.jsonl", await exported(id));
  }
  await server.stop();
  if (name === "sqlite") keep("sqlite.db.gz", gzipSync(readFileSync(server.database)));
  await server.close();
}

useServerOf(source);
await record("sqlite");
const postgres = process.env.CHATFOLD_TEST_POSTGRES;
await record("postgres", postgres);
keep("postgres.sql.gz", gzipSync(execFileSync("pg_dump", ["--no-owner", "--inserts", postgres])));
