// Times what users call, on both stores, for a chat of five turns and for a long one. From the repository's root:
//   scripts/with-postgres npm --prefix web run bench:interfaces [-- --turns 250 --delay 1]
import { execFile, execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs, promisify } from "node:util";
import WebSocket from "ws";
import "../test/langgraph/no-tracing.mjs";
import { binary } from "../test/support/binary.mjs";
import { API, repository } from "../test/support/index.mjs";
import { prose } from "./langgraph/subject.mjs";
import { median } from "./support/measures.mjs";
import { Subject } from "./turns/subject.mjs";

const { values: flags } = parseArgs({
  options: { turns: { type: "string", default: "250" }, delay: { type: "string", default: "0" } },
});
const sizes = [5, Number(flags.turns)];
if (!(Number.isInteger(sizes[1]) && sizes[1] > 0 && flags.delay >= 0)) {
  throw new Error("--turns must be a whole number above 0, and --delay a number of milliseconds");
}
const [ROUNDS, MESSAGE_BYTES] = [5, 1000];
const file = join(repository, `web/.cache/${randomUUID()}.jsonl`);

execFileSync(process.execPath, ["web/build.mjs", "--package"], { cwd: repository, stdio: "inherit" });
const { Chatfold } = await import("chatfold/agent");

async function* statelessAgent({ messages }) {
  yield { type: "text-start", id: "t" };
  yield { type: "text-delta", id: "t", delta: prose(messages.length, MESSAGE_BYTES) };
  yield { type: "text-end", id: "t" };
  yield { type: "finish" };
}

async function finished(accepted) {
  const { state, error } = await (await accepted).done;
  if (state !== "finished") throw error ?? new Error(`a run ended as ${state}`);
}

/** Fills a thread of each kind, and gives by name what can be done with them. Those that change one come last. */
async function openChats(subject, turns) {
  const { saver, graph, server, links } = subject;
  const [{ url }, { token }, threadId] = [links.server, server, `${turns}`];
  const config = { configurable: { thread_id: threadId } };
  const stateless = new Chatfold({ url, token, format: "ai-sdk", prefix: "stateless " });
  let count = 0;
  const send = () => ({ type: "send", id: randomUUID(), text: prose(1e6 + count, MESSAGE_BYTES) });
  const statelessTurn = () => finished(stateless.handle(statelessAgent, threadId, send()));
  while (count < turns) await Promise.all([subject.turn(threadId, ++count), statelessTurn()]);
  await saver.describe(threadId, { owner: threadId });
  const { workflow, token: readerToken } = await saver.readerAccess(threadId);
  const last = (await server.messages(workflow)).at(-1);

  const rest = (method, path, body) => async () => {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(url + API + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
  };
  const command = (...words) => {
    const options = { env: { ...process.env, CHATFOLD_TOKEN: token }, maxBuffer: 2 ** 30 };
    return promisify(execFile)(binary(), [...words, "--url", url], options);
  };
  writeFileSync(file, (await command("export", workflow)).stdout);
  const reads = ["messages", "messages?last=20", `branches?thread_ts=${last.thread_ts}`, "attempts", "run"];
  return {
    ...Object.fromEntries(
      [...reads, "checkpoints?per_page=1", "trace"].map((route) => [
        `GET ${route.replace(/\?thread_ts.*/, "")}`,
        rest("GET", `/${workflow}/${route}`),
      ]),
    ),
    "an owner's list": rest("GET", `?owner=${threadId}`),
    "a search in it": rest("GET", `?owner=${threadId}&q=${last.content.split(" ")[0]}`),
    "a socket's first visit": async () => {
      const socket = new WebSocket(`${url.replace("http", "ws")}${API}/${workflow}/subscribe`);
      await once(socket, "open");
      socket.send(JSON.stringify({ type: "subscribe", token: readerToken, features: ["runs"] }));
      await new Promise((resolve) =>
        socket.on("message", (data) => `${data}`.startsWith('{"type":"run"') && resolve()),
      );
      socket.terminate();
    },
    readerAccess: () => saver.readerAccess(threadId),
    getState: () => graph.getState(config),
    "getStateHistory, 10 states": async () => {
      for await (const _ of graph.getStateHistory(config, { limit: 10 }));
    },
    "chatfold messages": () => command("messages", workflow),
    "chatfold export": () => command("export", workflow),
    "a turn of LangGraph": () => subject.turn(threadId, ++count),
    "a turn of a stateless agent": statelessTurn,
    "a regenerated answer": () => {
      const { thread_ts, message_id } = last;
      return finished(
        saver.handle(graph, threadId, { type: "retry", id: randomUUID(), thread_ts, message_id }),
      );
    },
    "a redaction": rest("POST", `/${workflow}/redactions`, { text: last.content.slice(0, 40) }),
    "chatfold import": () => command("import", file, "--key", randomUUID()),
  };
}

/** By name, the median milliseconds, and the round trips to the database if there is one. */
async function measure(subject, turns) {
  const results = new Map();
  const roundTrips = async () => (await subject.links.database?.counts())?.roundTrips;
  for (const [name, act] of Object.entries(await openChats(subject, turns))) {
    const [times, trips] = [[], []];
    while (times.length < (name === "chatfold import" ? 1 : ROUNDS)) {
      const [before, start] = [await roundTrips(), performance.now()];
      await act();
      times.push(performance.now() - start);
      trips.push((await roundTrips()) - before);
    }
    results.set(name, median(times).toFixed(1) + (subject.links.database ? ` (${median(trips)})` : ""));
  }
  return results;
}

const columns = [];
for (const onSqlite of [true, false]) {
  const subject = await Subject.start("handle", {
    onSqlite,
    delayMs: flags.delay,
    messageBytes: MESSAGE_BYTES,
  });
  try {
    for (const turns of sizes) columns.push(await measure(subject, turns));
  } finally {
    rmSync(file, { force: true });
    await subject.close();
  }
}
console.log(
  `Median ms, with ${flags.delay} ms each way on each hop. In brackets, round trips to the database.\n`,
);
const heads = ["SQLite", "PostgreSQL"].flatMap((store) => sizes.map((turns) => `${store}, ${turns} turns`));
console.log(`| | ${heads.join(" | ")} |\n|---|--:|--:|--:|--:|`);
for (const name of columns[0].keys())
  console.log(`| ${[name, ...columns.map((one) => one.get(name))].join(" | ")} |`);
