// Has the server and the savers of format 2 write their threads in testdata/released. The README there has the command.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { repository, startServer } from "../support/index.mjs";
import { agentOn, play, say, tuplesOf } from "./agent.mjs";
import { releasedSaver, runPythonAgent, sourceOf, useServerOf } from "./source.mjs";

const keep = (name, data) =>
  writeFileSync(join(repository, "testdata/released/format2", name), gzipSync(data));

const source = sourceOf("2916c23");
useServerOf(source);
const server = await startServer();
const saver = new (await releasedSaver(source))({ url: server.url, token: server.token });
const config = { configurable: { thread_id: "JavaScript" } };
// Long enough to be stored as shared pieces, and sent as splices.
await agentOn(saver).invoke(say("A long first message. ".repeat(500)), config);
await play(agentOn(saver), config);
const threads = {
  JavaScript: { tuples: await tuplesOf(saver, config) },
  Python: await runPythonAgent(source, server, "Python", "play"),
};
for (const [key, thread] of Object.entries(threads)) {
  const [{ id }] = await server.request("GET", `?key=${key}`);
  Object.assign(thread, { id: key, workflow: id, chat: await server.messages(id) });
}
await server.stop();
keep("threads.json.gz", JSON.stringify(threads));
keep("threads.db.gz", readFileSync(server.database));
await server.close();
