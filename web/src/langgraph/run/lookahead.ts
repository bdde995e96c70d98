// Finds out, before a model speaks, whether a guardrail will follow it.
import type { Serialized } from "@langchain/core/load/serializable";
import { AIMessage } from "@langchain/core/messages";
import type { Runnable } from "@langchain/core/runnables";
import type { Guarded, Guardrails } from "../transcript/guardrails.ts";
import { MODEL_NODE, TRIGGER_PREFIX } from "../transcript/steps.ts";

/** What is used of a compiled graph, or of an agent that wraps one. */
export interface Graph {
  graph?: Graph;
  nodes?: Record<string, { subgraphs?: Graph[] }>;
  checkpointer?: unknown;
  config?: { durability?: string };
}

/** The nodes that a run's graphs are known to have. A graph is known by its namespace without task ids. */
export class KnownNodes {
  readonly #guardrails: Guardrails;
  readonly #byGraph = new Map<string, Set<string>>();
  /** Whether the graph itself was given. If not, nodes are learnt as they are met. */
  readonly isComplete: boolean;

  constructor(guardrails: Guardrails, agent: Graph | undefined) {
    this.#guardrails = guardrails;
    this.isComplete = (agent?.graph ?? agent)?.nodes !== undefined;
    if (agent) this.#addGraph("", agent);
    else this.add("", guardrails.declared());
  }

  add(namespace: string, nodes: Iterable<string>): void {
    const path = pathOf(namespace);
    this.#byGraph.set(path, new Set([...(this.#byGraph.get(path) ?? []), ...nodes]));
  }

  topLevel(): string[] {
    return [...(this.#byGraph.get("") ?? [])];
  }

  /** Whether this graph, or one that it runs in, has a step that may rewrite such messages. */
  guards(namespace: string, what: Guarded): boolean {
    const own = pathOf(namespace);
    return [...this.#byGraph].some(
      ([path, nodes]) =>
        own.startsWith(path) && [...nodes].some((node) => this.#guardrails.mayRewrite(node, what)),
    );
  }

  guardsAny(namespace: string): boolean {
    return this.guards(namespace, "agent") || this.guards(namespace, "tool");
  }

  #addGraph(namespace: string, agent: Graph): void {
    const nodes = (agent.graph ?? agent).nodes ?? {};
    this.add(namespace, Object.keys(nodes));
    for (const [name, node] of Object.entries(nodes)) {
      for (const subgraph of node.subgraphs ?? []) this.#addGraph(`${namespace}|${name}:`, subgraph);
    }
  }
}

function pathOf(namespace: string): string {
  const tasks = namespace.split("|").filter((segment) => segment.includes(":"));
  return tasks.map((task) => `${task.slice(0, task.indexOf(":"))}|`).join("");
}

type Writer = Runnable & { writes?: { channel?: string }[] };

/**
 * The nodes that are known to follow this one. Callbacks are not told a graph's edges, but they get the node,
 * whose writers are the edges. A conditional edge is code, which is run only if it is that of `createAgent`.
 */
export async function nodesAfter(name: string, node: Serialized): Promise<string[]> {
  const { middle = [], last } = (node as { kwargs?: { middle?: Writer[]; last?: Writer } }).kwargs ?? {};
  const writers = last ? [...middle, last] : [];
  const channels = writers.flatMap(({ writes = [] }) => writes.flatMap(({ channel }) => channel ?? []));
  if (name === MODEL_NODE) channels.push(...(await channelsAfterAnswer(writers)));
  return channels
    .filter((channel) => channel.startsWith(TRIGGER_PREFIX))
    .map((channel) => channel.slice(TRIGGER_PREFIX.length));
}

async function channelsAfterAnswer(writers: Writer[]): Promise<string[]> {
  const state = { messages: [new AIMessage("")] };
  const channels: string[] = [];
  const configurable = {
    __pregel_read: () => state,
    __pregel_send: (writes: [string, unknown][]) => channels.push(...writes.map(([channel]) => channel)),
  };
  for (const writer of writers) await writer.invoke(state, { configurable });
  return channels;
}
