import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { Command } from "@langchain/langgraph";
import { describe, expect, onTestFinished, test } from "vitest";
import { ChatfoldSaver } from "../../src/langgraph/index.ts";
import { languages } from "../support/examples.mjs";
import { repository, startServer } from "../support/index.mjs";
import { agentOn, play, say, tuplesOf } from "./agent.mjs";
import { releasedSaver, runPythonAgent, skipReleased, source } from "./source.mjs";

const fixture = (name) => gunzipSync(readFileSync(join(repository, "testdata/released", name)));
const lines = (messages) => messages.map(({ message_type, content }) => `${message_type}: ${content}`);

function shortThreadOf(format) {
  const { tuples, workflows } = JSON.parse(fixture(`${format}/sqlite-answers.json.gz`));
  return {
    language: "JavaScript",
    database: `${format}/sqlite.db.gz`,
    id: "released-thread",
    workflow: 3,
    tuples,
    chat: JSON.parse(workflows[2].replies["/messages"]).messages,
    after: { messages: 14, turns: 7 },
  };
}

function longThreadOf(language) {
  const recorded = JSON.parse(fixture("format2/threads.json.gz"))[language];
  return { ...recorded, language, database: "format2/threads.db.gz", after: { messages: 16, turns: 8 } };
}

const threads = [shortThreadOf("format1"), shortThreadOf("format2"), ...languages.map(longThreadOf)];

async function serve(name) {
  const folder = mkdtempSync(join(tmpdir(), "chatfold-released-"));
  const database = join(folder, "chatfold.db");
  writeFileSync(database, fixture(name));
  const server = await startServer({ database });
  onTestFinished(async () => {
    await server.close();
    rmSync(folder, { recursive: true });
  });
  return server;
}

async function saverOf(checkout, { url, token }) {
  const Saver = checkout === repository ? ChatfoldSaver : await releasedSaver(checkout);
  return new Saver({ url, token });
}

/** Each reads a thread, answers its open question, and takes one more turn. */
const goOn = {
  async JavaScript(checkout, server, thread_id) {
    const saver = await saverOf(checkout, server);
    const config = { configurable: { thread_id } };
    const tuples = await tuplesOf(saver, config);
    await agentOn(saver).invoke(new Command({ resume: "again" }), config);
    const { messages, turns } = await agentOn(saver).invoke(say("bye"), config);
    return { tuples, messages: messages.length, turns };
  },
  Python: (checkout, server, thread) => runPythonAgent(checkout, server, thread, "go-on"),
};

function testThreadsGoOn(checkout) {
  test.each(threads)("goes on with the $language thread in $database", async (thread) => {
    const server = await serve(thread.database);
    expect(await server.messages(thread.workflow)).toEqual(thread.chat);
    const result = await goOn[thread.language](checkout, server, thread.id);
    expect(result).toEqual({ tuples: thread.tuples, ...thread.after });
    expect(lines(await server.messages(thread.workflow))).toEqual([
      ...lines(thread.chat),
      ...["tool: cleaned: again", "agent: re cleaned: again", "user: bye", "agent: re bye"],
    ]);
  });
}

describe("today's saver", () => testThreadsGoOn(repository));

describe.skipIf(skipReleased())("the released saver, with today's server,", () => {
  testThreadsGoOn(source);

  test("writes, opens to a reader and deletes a new thread", async () => {
    const recorded = shortThreadOf("format2");
    const server = await serve(recorded.database);
    const saver = await saverOf(source, server);
    const thread = { configurable: { thread_id: "new" } };
    await play(agentOn(saver), thread);
    const { workflow } = await saver.readerAccess("new");
    expect(lines(await server.messages(workflow))).toEqual(lines(recorded.chat));
    expect(await tuplesOf(saver, thread)).toHaveLength(recorded.tuples.length);

    await saver.deleteThread("new");
    expect(await saver.getTuple(thread)).toBeUndefined();
    expect((await server.fetch("GET", `/${workflow}`)).status).toBe(404);
  });
});
