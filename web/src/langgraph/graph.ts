// A compiled graph as the server wants to know it: its nodes, and where their edges lead.
import type { Fields } from "../agent/fields.ts";
import { MODEL_NODE, START } from "./steps.ts";

type Hook = (state: Fields, runtime: Fields) => unknown;

interface Middleware {
  name: string;
  wrapModelCall?: unknown;
  wrapToolCall?: unknown;
  beforeModel?: Hook;
  afterModel?: Hook;
}

/** What is used of a compiled graph, or of an agent that wraps one. */
export interface Graph {
  graph?: Graph;
  options?: { middleware?: Middleware[] };
  builder?: {
    nodes: Record<
      string,
      {
        runnable: { middleware?: Middleware; tools?: unknown; wrapToolCall?: unknown };
        ends?: string[];
        isErrorHandler?: boolean;
      }
    >;
    edges: Set<[string, string]>;
    waitingEdges?: Set<[string[], string]>;
    branches: Record<string, Record<string, { ends?: Record<string, string> }>>;
  };
  nodes?: Record<string, { subgraphs?: Graph[] }>;
  channels?: Fields;
  outputChannels?: unknown;
  checkpointer?: unknown;
  config?: { durability?: string };
}

export type Description = Record<string, Node>;

interface Node {
  to: string[];
  anywhere?: boolean;
  kind?: "model" | "tools" | "graph";
  off?: boolean;
  wrappers?: Record<string, boolean | null>;
  graph?: Description;
}

/** `context` is what the graph is invoked with, which can switch a guardrail on. */
export function describe(agent: Graph | undefined, context: Fields): Description | undefined {
  const graph = agent?.graph ?? agent;
  if (!agent || !graph?.builder) return undefined;
  const { nodes, edges, waitingEdges = [], branches } = graph.builder;
  const described: Description = { [START]: { to: [] } };
  for (const [name, { runnable, ends = [], isErrorHandler }] of Object.entries(nodes)) {
    if (isErrorHandler) continue;
    const [inner, another] = graph.nodes?.[name]?.subgraphs ?? [];
    const node: Node = { to: [...ends], graph: another ? undefined : describe(inner, context) };
    if (name === MODEL_NODE && "jumpTo" in (graph.channels ?? {}))
      Object.assign(node, { kind: "model", wrappers: wrappersOf(agent) });
    else if (Array.isArray(runnable.tools))
      Object.assign(node, { kind: "tools", wrappers: runnable.wrapToolCall && toolWrappersOf(agent, name) });
    else if (inner === runnable) node.kind = "graph";
    else if (runnable.middleware && isSwitchedOff(runnable.middleware, name, context)) node.off = true;
    described[name] = node;
  }
  for (const [from, to] of [...edges, ...waitingEdges])
    for (const one of [from].flat()) described[one]?.to.push(to);
  for (const [from, conditional] of Object.entries(branches)) {
    for (const { ends } of Object.values(conditional)) {
      if (ends) described[from]?.to.push(...Object.values(ends));
      else if (described[from]) described[from].anywhere = true;
    }
  }
  return described;
}

/** An agent's graph alone does not list its middleware, but has this output if any of that wraps the model. */
function wrappersOf({ options, outputChannels }: Graph): Node["wrappers"] {
  if (!options)
    return [outputChannels].flat().includes("structuredResponse") ? { [MODEL_NODE]: true } : undefined;
  const wrapping = options.middleware?.filter(({ wrapModelCall }) => wrapModelCall) ?? [];
  return Object.fromEntries(wrapping.map(({ name }) => [name, null]));
}

/** Where the middleware is not listed, the node stands for it. */
function toolWrappersOf({ options }: Graph, node: string): Node["wrappers"] {
  const wrapping = options?.middleware?.filter(({ wrapToolCall }) => wrapToolCall);
  return wrapping ? Object.fromEntries(wrapping.map(({ name }) => [name, null])) : { [node]: true };
}

/**
 * Whether this step is LangChain's PII middleware, set to leave answers or results alone. It keeps its options to
 * itself, but a hook that is switched off returns before it reads the messages, of which it gets none.
 */
function isSwitchedOff(middleware: Middleware, node: string, context: Fields): boolean {
  const hook = node.endsWith(".after_model") ? middleware.afterModel : middleware.beforeModel;
  if (!/^PIIMiddleware\[.*\]\.(before|after)_model$/.test(node) || typeof hook !== "function") return false;
  let wasRead = false;
  const state = {
    get messages() {
      wasRead = true;
      return [];
    },
  };
  hook(state, { context: { ...context, applyToInput: false } });
  return !wasRead;
}
