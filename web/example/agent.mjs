// An agent with one tool, which it may use only once a person has agreed.
import { randomUUID } from "node:crypto";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { fakeModel } from "@langchain/core/testing";
import { tool } from "@langchain/core/tools";
import { END, interrupt, MessagesValue, START, StateGraph, StateSchema } from "@langchain/langgraph";
import { z } from "zod";

const deploy = tool(({ service }) => `${service} is live.`, {
  name: "deploy",
  description: "Deploys a service to production.",
  schema: z.object({ service: z.string() }),
});

// A real model goes here: return new ChatAnthropic({ model: "…" }), or any other that can call tools.
function chatModel() {
  return fakeModel().respond((messages) => {
    const last = messages.at(-1);
    if (last.type === "tool") return new AIMessage(`The tool reports: ${last.text}`);
    const service = last.text.match(/deploy (?:the )?([\w-]+)/i)?.[1];
    if (!service) return new AIMessage("I am a scripted model. Ask me to **deploy the website**.");
    const call = { type: "tool_call", id: randomUUID(), name: "deploy", args: { service } };
    return new AIMessage({ content: `I will deploy ${service} if you agree.`, tool_calls: [call] });
  });
}

async function think({ messages }) {
  const reply = await chatModel().bindTools([deploy]).invoke(messages);
  return { messages: [reply], status: reply.tool_calls?.length ? "approval_required" : "running" };
}

async function act({ messages }) {
  const calls = messages.at(-1).tool_calls;
  const answer = interrupt(calls.map(({ name, args }) => `${name} ${JSON.stringify(args)}`).join(", "));
  const decline = ({ id }) =>
    new ToolMessage({ tool_call_id: id, status: "error", content: `The user declined: ${answer}` });
  const results = calls.map((call) =>
    /^y(es)?$/i.test(answer.trim()) ? deploy.invoke(call) : decline(call),
  );
  return { messages: await Promise.all(results), status: "running" };
}

export function createAgent(checkpointer) {
  return (
    new StateGraph(new StateSchema({ messages: MessagesValue, status: z.string() }))
      .addNode("think", think)
      .addNode("act", act)
      // A step of its own, with no message: that is how chatfold knows where a branch can be continued.
      .addNode("rest", () => ({ status: "idle" }))
      .addEdge(START, "think")
      .addConditionalEdges("think", ({ status }) => (status === "approval_required" ? "act" : "rest"))
      .addEdge("act", "think")
      .addEdge("rest", END)
      .compile({ checkpointer })
  );
}
