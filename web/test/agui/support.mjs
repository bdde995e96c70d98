import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { HttpAgent } from "@ag-ui/client";
import { expect } from "vitest";
import { startServer } from "../support/index.mjs";

process.env.SUPPRESS_TRANSFORMATION_WARNINGS = "true";

const echo = ({ runId, messages }) => run(text(runId, `You said: ${messages.at(-1).content}`));

/** An AG-UI endpoint whose threads each follow their own script, and a server that calls it. */
export async function startStage(...args) {
  const scripts = new Map();
  const endpoint = createServer(async (request, response) => {
    const input = await json(request);
    const closed = once(response, "close");
    const script = await (scripts.get(input.threadId) ?? echo)(input, { response, closed });
    if (response.statusCode !== 200) return;
    response.writeHead(200, { "content-type": "text/event-stream" });
    for await (const event of script) response.write(`data: ${JSON.stringify(event)}\n\n`);
    response.end();
  }).listen(0, "127.0.0.1");
  await once(endpoint, "listening");
  const url = `http://127.0.0.1:${endpoint.address().port}/`;
  const server = await startServer({ args: ["--agent", url, "--agent-format", "ag-ui", ...args] });
  return {
    server,
    async newChat(fields) {
      const key = randomUUID();
      const chat = new StagedChat(server, await server.createWorkflow({ key, ...fields }), key, url);
      scripts.set(key, (input, call) => {
        chat.inputs.push(input);
        return typeof chat.script === "function" ? chat.script(input, call) : chat.script;
      });
      return chat;
    },
    async close() {
      await server.close();
      endpoint.close().closeAllConnections();
    },
  };
}

class StagedChat {
  inputs = [];
  /** The next run's events, or a function of its input that gives them. */
  script = [];

  constructor(server, workflow, key, url) {
    Object.assign(this, { server, workflow, key, client: new HttpAgent({ url, threadId: key }) });
  }

  post(action) {
    return this.server.request("POST", "/actions", { id: randomUUID(), workflow: this.workflow, ...action });
  }

  present() {
    return this.server.request("GET", `/${this.workflow}/run`);
  }

  messages() {
    return this.server.messages(this.workflow);
  }

  /** Each entry in one line. */
  async lines() {
    return (await this.messages()).map(({ message_type, role, status, content }) =>
      [role ?? message_type, status === "success" ? [] : `(${status})`, content].flat().join(" "),
    );
  }

  async ended() {
    await expect.poll(async () => (await this.present()).run.state, { interval: 5 }).not.toBe("running");
    this.run = (await this.present()).run;
    return this.run;
  }

  async act(action, script = this.script) {
    this.script = script;
    await this.post(action);
    return this.ended();
  }

  send(text, script, more) {
    return this.act({ type: "send", text, ...more }, script);
  }

  answer(answers, script) {
    return this.act({ type: "answer", run: this.run.id, answers }, script);
  }

  /** Has AG-UI's own client do the last run too, and expects it to post the same. */
  async expectSameOfClient(parameters) {
    const ours = this.inputs.at(-1);
    await this.client.runAgent({ runId: ours.runId, ...parameters });
    expect(ours).toEqual(this.inputs.pop());
  }

  /** Sends a message both ways. */
  async sendBoth(text, script, body) {
    const run = await this.send(text, script, { body });
    this.client.addMessage({ id: this.inputs.at(-1).messages.at(-1).id, role: "user", content: text });
    await this.expectSameOfClient({ forwardedProps: body });
    return run;
  }
}

export const started = { type: "RUN_STARTED", threadId: "t", runId: "r" };
export const finished = (more) => ({ type: "RUN_FINISHED", threadId: "t", runId: "r", ...more });
export const run = (...events) => [started, ...events.flat(), finished()];
export const interrupted = (events, ...interrupts) => [
  started,
  ...events,
  finished({ outcome: { type: "interrupt", interrupts } }),
];

export const text = (messageId, delta, more) => [
  { type: "TEXT_MESSAGE_START", messageId, role: "assistant", ...more },
  { type: "TEXT_MESSAGE_CONTENT", messageId, delta, ...more },
  { type: "TEXT_MESSAGE_END", messageId, ...more },
];

export const reasoning = (messageId, delta) => [
  { type: "REASONING_MESSAGE_START", messageId, role: "reasoning" },
  { type: "REASONING_MESSAGE_CONTENT", messageId, delta },
  { type: "REASONING_MESSAGE_END", messageId },
];

export const call = (toolCallId, toolCallName, args, more) => [
  { type: "TOOL_CALL_START", toolCallId, toolCallName, ...more },
  { type: "TOOL_CALL_ARGS", toolCallId, delta: JSON.stringify(args) },
  { type: "TOOL_CALL_END", toolCallId },
];

export const result = (toolCallId, content) => ({
  type: "TOOL_CALL_RESULT",
  messageId: `of-${toolCallId}`,
  toolCallId,
  content,
});
