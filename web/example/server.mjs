// The application: it runs the agent, and hands its page a reader token. It has no sign-in, so it listens
// on loopback only; a real one must check that the thread is the user's.
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Command } from "@langchain/langgraph";
import { ChatfoldSaver } from "chatfold/langgraph";
import { createAgent } from "./agent.mjs";

const { CHATFOLD_URL: url = "http://127.0.0.1:8080", CHATFOLD_TOKEN: token, PORT: port = 3000 } = process.env;
if (!token) throw new Error("Set CHATFOLD_TOKEN to the chatfold server's service token.");

const saver = new ChatfoldSaver({ url, token, prefix: "example/" });
const agent = createAgent(saver);
const running = new Set();

/** What the agent waits to have approved, or null. */
async function pendingApproval(configurable) {
  const { tasks } = await agent.getState({ configurable });
  return tasks.flatMap((task) => task.interrupts)[0]?.value ?? null;
}

async function open({ thread }) {
  const access = await saver.readerAccess(thread);
  return { url, ...access, approval: await pendingApproval({ thread_id: thread }) };
}

/** A retry is a message too: the same text, sent from the checkpoint before it. */
async function send({ thread, text, forkThreadTs }) {
  if (typeof text !== "string" || !text.trim()) throw new Error("A message needs text.");
  // Two runs at once would fork the thread.
  if (running.has(thread)) throw new Error("The agent is still working.");
  running.add(thread);
  try {
    const configurable = { thread_id: thread, checkpoint_id: forkThreadTs ?? undefined };
    const input = (await pendingApproval(configurable))
      ? new Command({ resume: text })
      : { messages: [{ role: "user", content: text }], status: "running" };
    const result = await agent.invoke(input, { configurable });
    return { approval: result.__interrupt__?.[0].value ?? null };
  } finally {
    running.delete(thread);
  }
}

async function answer(request) {
  const { pathname } = new URL(request.url, "http://localhost");
  const file = (name) => readFile(new URL(name, import.meta.url));
  if (pathname === "/") return [200, "text/html", await file("index.html")];
  if (pathname === "/page.js") return [200, "text/javascript", await file("page.js")];
  const action = { "/open": open, "/send": send }[pathname];
  // Other sites cannot post JSON here without asking first.
  if (!action || request.headers["content-type"] !== "application/json")
    return [404, "text/plain", "Not found"];
  return [200, "application/json", JSON.stringify(await action(await json(request)))];
}

const server = createServer(async (request, response) => {
  const [status, type, body] = await answer(request).catch((error) => [500, "text/plain", error.message]);
  response.writeHead(status, { "content-type": `${type}; charset=utf-8` }).end(body);
});
server.listen(port, "127.0.0.1", () => console.log(`Open http://127.0.0.1:${server.address().port}`));
