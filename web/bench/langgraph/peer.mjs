// The JavaScript saver, for python/bench/turns.py. It reads the server's address and then a line for each turn.
import { createInterface } from "node:readline";
import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { MessagesValue, START, StateGraph, StateSchema } from "@langchain/langgraph";
import { build } from "esbuild";
import "../../test/langgraph/no-tracing.mjs";
import { prose } from "./subject.mjs";

const bundle = new URL("../../.cache/langgraph-peer.mjs", import.meta.url);
await build({
  entryPoints: ["src/langgraph/index.ts"],
  outfile: bundle.pathname,
  bundle: true,
  format: "esm",
  packages: "external",
});
const { ChatfoldSaver } = await import(bundle);

let graph, answer;
let [seed, uploaded] = [0, 0];

function countingFetch(url, init) {
  uploaded += Buffer.byteLength(init.body ?? "");
  return fetch(url, init);
}

for await (const line of createInterface(process.stdin)) {
  const { threadId, ...server } = JSON.parse(line);
  graph ??= new StateGraph(new StateSchema({ messages: MessagesValue }))
    .addNode("answer", () => ({ messages: [new AIMessage(answer)] }))
    .addEdge(START, "answer")
    .compile({ checkpointer: new ChatfoldSaver({ ...server, fetch: countingFetch }) });
  const question = prose(++seed);
  [answer, uploaded] = [prose(++seed), 0];
  if (threadId)
    await graph.invoke({ messages: [new HumanMessage(question)] }, { configurable: { thread_id: threadId } });
  console.log(JSON.stringify({ question, answer, uploaded }));
}
