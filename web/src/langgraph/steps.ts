// What a checkpoint tells of the step that follows it.
import { TASKS } from "@langchain/langgraph-checkpoint";
import { fieldsOf, listOf } from "../agent/fields.ts";

/** LangGraph triggers a node through the channel with this and the node's name. */
const TRIGGER_PREFIX = "branch:to:";
/** The channel that holds a graph's input, and the node that applies it. */
export const START = "__start__";
/** The node in which `createAgent` calls the model. */
export const MODEL_NODE = "model_request";
/** The node in which it runs tools, with the middleware that wraps them. */
export const TOOLS_NODE = "tools";

export function nextNodes(values: Record<string, unknown>): string[] {
  const nodes: string[] = [];
  for (const channel in values) {
    if (channel === START) nodes.push(channel);
    else if (channel.startsWith(TRIGGER_PREFIX)) nodes.push(channel.slice(TRIGGER_PREFIX.length));
    else if (channel.startsWith("join:")) {
      // A node that several lead to waits in a channel that lists those which have run.
      const [, sources = "", node] = /^join:(.+):(.+)$/.exec(channel) ?? [];
      if (node && listOf(values[channel]).flat().filter(Boolean).length >= sources.split("+").length)
        nodes.push(node);
    }
  }
  // The channel of sends keeps either a list, or that list after those that it has seen.
  for (const send of listOf(values[TASKS]).flat()) {
    const { node } = fieldsOf(send);
    if (typeof node === "string") nodes.push(node);
  }
  return nodes;
}

export function triggersTask(channel: string): boolean {
  return (
    channel === START ||
    channel === TASKS ||
    channel.startsWith(TRIGGER_PREFIX) ||
    channel.startsWith("join:")
  );
}

/** A namespace's tasks, each as node:id. It also numbers the subgraphs that one task calls. */
export function pathOf(namespace: string): string[] {
  return namespace.split("|").filter((segment) => segment.includes(":"));
}

export function nodeOf(task: string): string {
  return task.slice(0, task.indexOf(":"));
}
