import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { Command } from "@langchain/langgraph";
import { describe, expect, onTestFinished, test } from "vitest";
import { ChatfoldSaver } from "../../src/langgraph/index.ts";
import { repository, startServer } from "../support/index.mjs";
import { agentOn, play, say, tuplesOf } from "./agent.mjs";
import { releasedSaver, skipReleased } from "./source.mjs";

const fixture = (format, name) =>
  gunzipSync(readFileSync(join(repository, "testdata/released", format, name)));
const recordedIn = (format) => JSON.parse(fixture(format, "sqlite-answers.json.gz"));
const FORMATS = ["format1", "format2"];
const recorded = recordedIn("format2");
const THREAD = { configurable: { thread_id: "released-thread" } };
const WORKFLOW = 3;
const lines = (messages) => messages.map(({ message_type, content }) => `${message_type}: ${content}`);
const recordedChat = lines(JSON.parse(recorded.workflows[WORKFLOW - 1].replies["/messages"]).messages);

async function serveReleasedDatabase(format = "format2") {
  const folder = mkdtempSync(join(tmpdir(), "chatfold-released-"));
  const database = join(folder, "chatfold.db");
  writeFileSync(database, fixture(format, "sqlite.db.gz"));
  const server = await startServer({ database });
  onTestFinished(async () => {
    await server.close();
    rmSync(folder, { recursive: true });
  });
  return server;
}

/** Reads the recorded thread, answers its open question, and takes one more turn. */
async function expectThreadToGoOn(Saver, format) {
  const server = await serveReleasedDatabase(format);
  const saver = new Saver({ url: server.url, token: server.token });
  expect(await tuplesOf(saver, THREAD)).toEqual(recordedIn(format).tuples);

  await agentOn(saver).invoke(new Command({ resume: "again" }), THREAD);
  const state = await agentOn(saver).invoke(say("bye"), THREAD);
  expect(state.messages).toHaveLength(14);
  expect(state.turns).toBe(7);
  expect(lines(await server.messages(WORKFLOW))).toEqual([
    ...recordedChat,
    ...["tool: cleaned: again", "agent: re cleaned: again", "user: bye", "agent: re bye"],
  ]);
}

test.each(FORMATS)("today's saver goes on with a thread of %s", (format) =>
  expectThreadToGoOn(ChatfoldSaver, format),
);

describe.skipIf(skipReleased())("the released saver, with today's server", () => {
  test.each(FORMATS)("goes on with a thread of %s", async (format) =>
    expectThreadToGoOn(await releasedSaver(), format),
  );

  test("writes, opens to a reader and deletes a new thread", async () => {
    const server = await serveReleasedDatabase();
    const saver = new (await releasedSaver())({ url: server.url, token: server.token });
    const thread = { configurable: { thread_id: "new" } };
    await play(agentOn(saver), thread);
    const { workflow } = await saver.readerAccess("new");
    expect(lines(await server.messages(workflow))).toEqual(recordedChat);
    expect(await tuplesOf(saver, thread)).toHaveLength(recorded.tuples.length);

    await saver.deleteThread("new");
    expect(await saver.getTuple(thread)).toBeUndefined();
    expect((await server.fetch("GET", `/${workflow}`)).status).toBe(404);
  });
});
