// What a checkpoint tells of the step that follows it.
import { TASKS } from "@langchain/langgraph-checkpoint";
import { fieldsOf, firstText, listOf } from "./fields.ts";
import { isApproval, isHook } from "./guardrails.ts";

/** LangGraph triggers a node through the channel with this and the node's name. */
export const TRIGGER_PREFIX = "branch:to:";
/** The channel that holds a graph's input, and the node that applies it. */
export const START = "__start__";
/** The node in which `createAgent` calls the model. */
export const MODEL_NODE = "model_request";
/** The node in which it runs tools, with the middleware that wraps them. */
export const TOOLS_NODE = "tools";

export function nextNodes(values: Record<string, unknown>): string[] {
  const triggered = Object.keys(values).flatMap((channel) => {
    if (channel === START) return channel;
    return channel.startsWith(TRIGGER_PREFIX) ? channel.slice(TRIGGER_PREFIX.length) : [];
  });
  // The channel of sends keeps either a list, or that list after those that it has seen.
  const sends = listOf(values[TASKS]).flat();
  return [...triggered, ...sends.flatMap((send) => firstText(fieldsOf(send).node) ?? [])];
}

export function runsToolsAlone(nodes: string[]): boolean {
  return nodes.length > 0 && nodes.every((node) => node === TOOLS_NODE);
}

/** No user speaks in these steps of `createAgent`, so a message in the user's role is meant for the model. */
export function isMiddlewareStep(node: string): boolean {
  return (isHook(node) && !isApproval(node)) || node === MODEL_NODE;
}
