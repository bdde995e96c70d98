// The agent whose threads are in testdata/released. It asks before it uses its one tool.
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { Command, END, interrupt, MessagesValue, START, StateGraph, StateSchema } from "@langchain/langgraph";
import { z } from "zod";
import "../langgraph/no-tracing.mjs";

function model({ messages, turns }) {
  const last = messages.at(-1);
  const call = { id: `call-${messages.length}`, name: "clean", args: { folder: "build" } };
  const reply = last.text === "clean up" ? { content: "", tool_calls: [call] } : `re ${last.text}`;
  return { messages: [new AIMessage(reply)], turns: turns + 1 };
}

function tool({ messages }) {
  const [{ id, name }] = messages.at(-1).tool_calls;
  return {
    messages: [new ToolMessage({ tool_call_id: id, name, content: `cleaned: ${interrupt("May I?")}` })],
  };
}

export function agentOn(checkpointer) {
  return new StateGraph(new StateSchema({ messages: MessagesValue, turns: z.number().default(0) }))
    .addNode("model", model)
    .addNode("tool", tool)
    .addEdge(START, "model")
    .addConditionalEdges("model", ({ messages }) => (messages.at(-1).tool_calls?.length ? "tool" : END))
    .addEdge("tool", "model")
    .compile({ checkpointer });
}

export const say = (content) => ({ messages: [{ role: "user", content }] });

/** Plays a turn, a retried turn and an approved tool, and stops at a second question. */
export async function play(agent, config) {
  await agent.invoke(say("hello ✓"), config);
  const beforeRetry = (await agent.getState(config)).config;
  await agent.invoke(say("first try"), config);
  await agent.invoke(say("second try"), beforeRetry);
  await agent.invoke(say("clean up"), config);
  await agent.invoke(new Command({ resume: "yes" }), config);
  await agent.invoke(say("clean up"), config);
}

/** Every tuple of a thread, as plain JSON. */
export async function tuplesOf(saver, config) {
  const tuples = [];
  for await (const tuple of saver.list(config)) tuples.push(tuple);
  return JSON.parse(JSON.stringify(tuples));
}
