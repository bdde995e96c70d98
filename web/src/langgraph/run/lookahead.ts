// Finds out, before a model speaks, whether a guardrail will follow it.
import type { Serialized } from "@langchain/core/load/serializable";
import { AIMessage } from "@langchain/core/messages";
import type { Runnable } from "@langchain/core/runnables";
import type { CheckpointTuple } from "@langchain/langgraph-checkpoint";
import { type Fields, fieldsOf } from "../transcript/fields.ts";
import { followsModel, type Guarded, type Guardrails } from "../transcript/guardrails.ts";
import { MODEL_NODE, nextNodes, TRIGGER_PREFIX } from "../transcript/steps.ts";
import { isSwitchedOff, type Middleware, wrappersOf } from "./middleware.ts";

/** What is used of a compiled graph, or of an agent that wraps one. */
export interface Graph {
  graph?: Graph;
  nodes?: Record<string, { subgraphs?: Graph[]; bound?: NodeCode }>;
  options?: { middleware?: Middleware[] };
  checkpointer?: unknown;
  config?: { durability?: string };
}

/** What a node runs. It is the same object in every run of its graph. */
interface NodeCode {
  middleware?: Middleware;
}

/** By node, those that come after it when the model has given its last answer. */
type Edges = Map<string, string[]>;

interface KnownGraph {
  nodes: Set<string>;
  /** Whether the graph itself was given. If not, nodes are learnt as they are met. */
  isComplete: boolean;
  edges: Edges;
  /** Hooks whose successors are known from the thread's earlier turns. */
  passed: Set<string>;
  middleware: Map<string, Middleware>;
  /** Undefined unless the agent itself was given. */
  wrappers?: string[];
}

/** What earlier runs in this process have learnt of an agent, by the code of its model's node. */
const learntEdges = new WeakMap<NodeCode, Edges>();

/** The nodes that a run's graphs are known to have. A graph is known by its namespace without task ids. */
export class KnownNodes {
  readonly #guardrails: Guardrails;
  readonly #graphs = new Map<string, KnownGraph>();
  /** Those that its graphs were invoked with, which can switch a guardrail on. */
  readonly #contexts = new Set<Fields>([{}]);

  constructor(guardrails: Guardrails, agent: Graph | undefined) {
    this.#guardrails = guardrails;
    if (agent) this.#addGraph("", agent);
    if (!this.isComplete) this.#add("", guardrails.declared());
  }

  get isComplete(): boolean {
    return this.#graphAt("").isComplete;
  }

  topLevel(): string[] {
    return [...this.#graphAt("").nodes];
  }

  noteContext(context: unknown): void {
    if (context) this.#contexts.add(fieldsOf(context));
  }

  noteCheckpoint(namespace: string, { checkpoint, metadata }: CheckpointTuple): void {
    const ran = Object.keys(checkpoint.versions_seen);
    this.#add(namespace, [...ran, ...triggeredBy(Object.keys(checkpoint.channel_versions))]);
    const endedTurn = metadata?.source === "loop" && nextNodes(checkpoint.channel_values).length === 0;
    const passed = ran.filter((node) => endedTurn || node.endsWith(".after_agent"));
    for (const node of passed) this.#graphAt(namespace).passed.add(node);
  }

  /** Learns from a node that begins. */
  async meet(namespace: string, name: string, node: Serialized): Promise<void> {
    const graph = this.#graphAt(namespace);
    const code = (node as { kwargs?: { first?: NodeCode } }).kwargs?.first;
    graph.nodes.add(name);
    if (code?.middleware) graph.middleware.set(code.middleware.name, code.middleware);
    if (code && name === MODEL_NODE) {
      const learnt = learntEdges.get(code) ?? new Map();
      for (const [from, to] of graph.edges) learnt.set(from, to);
      learntEdges.set(code, learnt);
      graph.edges = learnt;
    }
    graph.edges.set(name, await nodesAfter(name, node));
    this.#add(namespace, [...graph.edges.values()].flat());
  }

  /** Whether this graph, or one that it runs in, has a step that may rewrite such messages. */
  guards(namespace: string, what: Guarded): boolean {
    return this.#guardsOf(namespace, what).length > 0;
  }

  guardsAny(namespace: string): boolean {
    return this.guards(namespace, "agent") || this.guards(namespace, "tool");
  }

  /** Whether a hook follows the model whose own successor is unknown, and so may be a guardrail. */
  mayHideGuardrail(namespace: string, only?: "after_model"): boolean {
    const { isComplete, nodes, edges, passed } = this.#graphAt(namespace);
    const hooks = [...nodes].filter((node) => followsModel(node) && node.endsWith(only ?? ""));
    return !isComplete && hooks.some((hook) => !edges.has(hook) && !passed.has(hook));
  }

  /** Whether something may rewrite what a model says here and, if that is only a guess, how to settle it. */
  outlookForSpeech(namespace: string): { mayBeRewritten: boolean; advice?: string } {
    const { wrappers = [] } = this.#graphAt(namespace);
    const rewriters = [
      ...wrappers.filter((wrapper) => this.#guardrails.wrapperMayRewrite(wrapper)),
      ...this.#guardsOf(namespace, "agent"),
    ];
    if (rewriters.some((name) => this.#guardrails.isEvident(name))) return { mayBeRewritten: true };
    if (rewriters.length > 0) {
      const advice = `"${rewriters[0]}" may rewrite them; say in the saver's guardrails whether it does`;
      return { mayBeRewritten: true, advice };
    }
    if (!this.mayHideGuardrail(namespace)) return { mayBeRewritten: false };
    const remedy = namespace ? "" : "; give saver.run the agent to avoid that";
    return {
      mayBeRewritten: true,
      advice: `a guardrail may follow, which is unknown until the agent has answered once${remedy}`,
    };
  }

  /** Whether all that this node does with an answer is known. An application's own node may do anything. */
  seesInside(namespace: string, node: string): boolean {
    return node === MODEL_NODE && this.#graphAt(namespace).wrappers !== undefined;
  }

  #guardsOf(namespace: string, what: Guarded): string[] {
    const own = pathOf(namespace);
    return [...this.#graphs].flatMap(([path, graph]) =>
      own.startsWith(path) ? [...graph.nodes].filter((node) => this.#mayRewrite(graph, node, what)) : [],
    );
  }

  #mayRewrite(graph: KnownGraph, node: string, what: Guarded): boolean {
    if (!this.#guardrails.mayRewrite(node, what)) return false;
    const middleware = graph.middleware.get(node.slice(0, node.lastIndexOf(".")));
    if (!middleware || this.#guardrails.declared().includes(node)) return true;
    return ![...this.#contexts].every((context) => isSwitchedOff(middleware, node, context));
  }

  #graphAt(namespace: string): KnownGraph {
    const path = pathOf(namespace);
    const graph: KnownGraph = this.#graphs.get(path) ?? {
      nodes: new Set(),
      isComplete: false,
      edges: new Map(),
      passed: new Set(),
      middleware: new Map(),
    };
    this.#graphs.set(path, graph);
    return graph;
  }

  #add(namespace: string, nodes: Iterable<string>): void {
    const graph = this.#graphAt(namespace);
    for (const node of nodes) graph.nodes.add(node);
  }

  #addGraph(namespace: string, agent: Graph): void {
    const { nodes } = agent.graph ?? agent;
    const graph = this.#graphAt(namespace);
    graph.isComplete = nodes !== undefined;
    if (agent.graph && agent.options) graph.wrappers = wrappersOf(agent.options.middleware ?? []);
    for (const [name, { bound, subgraphs = [] }] of Object.entries(nodes ?? {})) {
      graph.nodes.add(name);
      if (bound?.middleware) graph.middleware.set(bound.middleware.name, bound.middleware);
      for (const subgraph of subgraphs) this.#addGraph(`${namespace}|${name}:`, subgraph);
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
async function nodesAfter(name: string, node: Serialized): Promise<string[]> {
  const { middle = [], last } = (node as { kwargs?: { middle?: Writer[]; last?: Writer } }).kwargs ?? {};
  const writers = last ? [...middle, last] : [];
  const channels = writers.flatMap(({ writes = [] }) => writes.flatMap(({ channel }) => channel ?? []));
  if (name === MODEL_NODE || followsModel(name)) channels.push(...(await channelsAfterAnswer(writers)));
  return triggeredBy(channels);
}

function triggeredBy(channels: string[]): string[] {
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
