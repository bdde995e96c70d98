import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { SECRET, Streams } from "./streams.mjs";
import { run, startStage } from "./support.mjs";

let stage;
beforeAll(async () => {
  stage = await startStage();
});
afterAll(() => stage.close());

/** Answers all that a run waits for, both ways. */
async function answerBoth(chat, script) {
  const { interrupts } = chat.run;
  const isQuestion = chat.client.pendingInterrupts.length > 0;
  const answer = isQuestion ? { size: 3 } : { decisions: [{ type: "respond", message: "done" }] };
  await chat.answer(Object.fromEntries(interrupts.map(({ id }) => [id, answer])), script);
  const resume = [{ interruptId: interrupts[0].id, status: "resolved", payload: answer }];
  for (const { id: toolCallId } of isQuestion ? [] : interrupts) {
    const { id } = chat.inputs.at(-1).messages.findLast((one) => one.toolCallId === toolCallId);
    chat.client.addMessage({ id, role: "tool", toolCallId, content: "done" });
  }
  await chat.expectSameOfClient(isQuestion ? { resume } : {});
}

const seeds = Array.from({ length: Number(process.env.CHATFOLD_TEST_SEEDS ?? 20) }, (_, seed) => seed);

test.each(seeds)("the agent gets what AG-UI's client posts, and readers no secret: seed %i", async (seed) => {
  const warnings = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => warnings.mockRestore());
  const [chat, streams] = [await stage.newChat(), new Streams(seed)];
  for (let turn = 0; turn < 5; turn++) {
    let events;
    const script = ({ messages }) => {
      events ??= turn < 4 ? streams.run(messages) : run();
      return events;
    };
    if (chat.run?.state === "waiting") await answerBoth(chat, script);
    else await chat.sendBoth(`Turn ${turn}`, script, streams.pick([undefined, { model: "small" }]));
    expect(chat.run.error).toBeNull();
    expect(JSON.stringify(chat.run)).not.toContain(SECRET);
  }
  const entries = await chat.messages();
  expect(JSON.stringify(entries)).not.toContain(SECRET);
  // A message that a snapshot renamed keeps its entry's id, which a later one then cannot have.
  for (const { id, role, content } of chat.client.messages) {
    const own = entries.findLast((entry) => entry.message_id.split(" again ")[0] === id);
    if (role === "assistant" && content?.trim())
      expect((own ? [own] : entries).map((entry) => entry.content)).toContain(content);
  }
});
