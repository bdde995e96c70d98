// An agent with one tool, which it may use only once a person has agreed.
import { ChatfoldSaver } from "chatfold/langgraph";
import { createAgent, humanInTheLoopMiddleware, tool } from "langchain";
import { z } from "zod";
import { ScriptedModel } from "./scripted-model.mjs";

export const url = process.env.CHATFOLD_URL ?? "http://127.0.0.1:8080";
export const saver = new ChatfoldSaver({ url, token: process.env.CHATFOLD_TOKEN, prefix: "example/" });

const deploy = tool(({ service }) => `${service} is live.`, {
  name: "deploy",
  description: "Deploys a service to production.",
  schema: z.object({ service: z.string() }),
});

export const agent = createAgent({
  // A real model goes here, such as new ChatAnthropic({ model: "…" }).
  model: new ScriptedModel({}),
  tools: [deploy],
  middleware: [humanInTheLoopMiddleware({ interruptOn: { deploy: true } })],
  checkpointer: saver,
});
