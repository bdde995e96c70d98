import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { convertToModelMessages, stepCountIs, streamText, tool } from "ai";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { model } from "../../example/scripted-ai-model.mjs";
import { startServer } from "../support/index.mjs";

test("--agent carries an AI SDK route through an approval and a Stop", async () => {
  const deploy = tool({
    inputSchema: z.object({ service: z.string() }),
    needsApproval: true,
    execute: () => "live",
  });
  const [inputs, closings] = [[], []];
  const route = createServer(async (request, response) => {
    inputs.push(await json(request));
    const aborter = new AbortController();
    closings.push(once(response, "close").then(() => aborter.abort()));
    const messages = await convertToModelMessages(inputs.at(-1).messages);
    streamText({
      model,
      tools: { deploy },
      stopWhen: stepCountIs(5),
      abortSignal: aborter.signal,
      messages,
    }).pipeUIMessageStreamToResponse(response);
  }).listen(0, "127.0.0.1");
  await once(route, "listening");
  const url = `http://127.0.0.1:${route.address().port}/api/chat`;
  const server = await startServer({ args: ["--agent", url, "--agent-format", "ai-sdk"] });
  onTestFinished(() => server.close().then(() => route.close()));

  const post = (action) => server.request("POST", "/actions", { id: randomUUID(), ...action });
  const { workflow } = await post({ type: "create" });
  const present = () => server.request("GET", `/${workflow}/run`);
  const reaches = (state) => expect.poll(async () => (await present()).run.state).toBe(state);

  const { run } = await post({
    type: "send",
    workflow,
    text: "Deploy the shop",
    body: { model: "small", messages: [] },
  });
  await reaches("waiting");
  expect(inputs[0]).toMatchObject({
    trigger: "submit-message",
    model: "small",
    messages: [{ role: "user" }],
  });
  const [{ id }] = (await present()).run.interrupts;
  await post({ type: "answer", workflow, run, answers: { [id]: { decisions: [{ type: "approve" }] } } });
  await reaches("finished");
  await post({ type: "send", workflow, text: "Count" });
  await expect.poll(async () => JSON.stringify((await present()).drafts)).toContain("1 2 3");
  await post({ type: "stop", workflow });
  await Promise.all([reaches("stopped"), ...closings]);
  expect((await server.messages(workflow)).slice(2)).toMatchObject([
    { content: "live" },
    { content: "The tool reports: live" },
    { content: "Count" },
    { content: expect.stringContaining("1 2 3"), status: "stopped" },
  ]);
});
