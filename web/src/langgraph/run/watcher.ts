// Follows a run through LangChain's callbacks: what the agent says, what runs, and what its graphs hold.
import { randomUUID } from "node:crypto";
import { BaseCallbackHandler, type HandleLLMNewTokenCallbackFields } from "@langchain/core/callbacks/base";
import type { ChatModelStreamEvent } from "@langchain/core/language_models/event";
import type { Serialized } from "@langchain/core/load/serializable";
import type { AIMessageChunk, BaseMessage } from "@langchain/core/messages";
import type { ChatGeneration, ChatGenerationChunk, LLMResult } from "@langchain/core/outputs";
import { type Fields, fieldsOf } from "../transcript/fields.ts";
import { type Guardrails, isHook } from "../transcript/guardrails.ts";
import { messagesIn, speakerOf } from "../transcript/message.ts";
import { isMiddlewareStep } from "../transcript/steps.ts";
import type { Drafts } from "./drafts.ts";
import { type GraphJournal, isSpoken, Journal } from "./journal.ts";
import { type KnownNodes, nodesAfterAnswer } from "./lookahead.ts";
import { Speech } from "./speech.ts";

export interface WatchOptions {
  threadId: string;
  channel: string;
  reasoning: boolean;
  drafts: boolean;
  guardrails: Guardrails;
  nodes: KnownNodes;
  signal: AbortSignal;
}

/** Where a runnable runs. It passes this on to those that it calls. */
interface Scope {
  /** False inside a tool, and wherever else a model works for the agent and does not speak for it. */
  isVoice: boolean;
  node?: string;
  /** That of the node's graph. */
  namespace: string;
  /** The top-level graph's. */
  step: number;
}

interface GraphRun {
  journal: GraphJournal | undefined;
  isVoice: boolean;
  lastNode?: string;
}

const OUTSIDE: Scope = { isVoice: false, namespace: "", step: 0 };
const SILENCING_TAGS = ["nostream", "langsmith:nostream"];

export class Watcher extends BaseCallbackHandler {
  override name = "chatfold";
  /** Callbacks that are not awaited share one queue with every tracer, and come late. These never wait. */
  override awaitHandlers = true;
  readonly lc_prefer_streaming: boolean;
  readonly journal = new Journal();
  /** The ids of messages that middleware wrote in the user's role. */
  readonly injected = new Set<string>();
  /** The answers that no stored entry has replaced yet, by the id of the model's run. */
  readonly speeches = new Map<string, Speech>();
  /** The namespaces of subgraphs that went on from a checkpoint of their own. */
  readonly resumed = new Set<string>();
  /** Whether a subgraph ran whose messages are not in the journal. */
  missedSome = false;
  sawGraph = false;
  readonly #drafts: Drafts;
  readonly #options: WatchOptions;
  readonly #scopes = new Map<string, Scope>();
  readonly #graphs = new Map<string, GraphRun>();
  /** The keys of the drafts that show a tool or a subgraph as running. */
  readonly #running = new Map<string, string>();
  readonly #finishedTools = new Map<string, number>();
  readonly #outermost = new Map<string, { ended: Promise<void>; end: () => void }>();

  constructor(drafts: Drafts, options: WatchOptions) {
    super();
    this.#drafts = drafts;
    this.#options = options;
    this.lc_prefer_streaming = options.drafts;
  }

  /** LangChain copies handlers, which would split this one's state. */
  override copy(): this {
    return this;
  }

  /** Resolves when the graphs that are running now have ended, and so have made their last write. */
  async graphsEnded(): Promise<void> {
    await Promise.all([...this.#outermost.values()].map(({ ended }) => ended));
  }

  /** Drops the drafts that a stored checkpoint has replaced, or has shown to lead to no message. */
  stepStored(step: number, replaced: ReadonlySet<string>, options: { holdsBack: boolean }): void {
    for (const [runId, speech] of this.speeches) {
      const isPast = speech.step <= step && !options.holdsBack && !this.#options.signal.aborted;
      if (!isPast && !replaced.has(speech.key)) continue;
      this.#drafts.drop(speech.key);
      this.speeches.delete(runId);
    }
    for (const [key, toolStep] of this.#finishedTools) {
      if (toolStep > step) continue;
      this.#drafts.drop(key);
      this.#finishedTools.delete(key);
    }
  }

  override async handleChainStart(
    chain: Serialized,
    inputs: Fields,
    runId: string,
    parentId?: string,
    tags?: string[],
    metadata: Fields = {},
    _type?: string,
    name?: string,
  ): Promise<void> {
    const outer = this.#scopeOf(parentId);
    if (parentId === undefined || !this.#scopes.has(parentId)) {
      this.#startOutermost(runId, metadata);
      return;
    }
    const isNode = name === metadata.langgraph_node && tags?.some((tag) => tag.startsWith("graph:step:"));
    if (!isNode || name === undefined || name === "__start__" || !outer.isVoice) {
      this.#scopes.set(runId, outer);
      return;
    }
    const namespace = String(metadata.langgraph_checkpoint_ns).split("|").slice(0, -1).join("|");
    const { nodes } = this.#options;
    nodes.add(namespace, [name]);
    const graph = this.#graphs.get(parentId) ?? this.#startGraph(parentId, namespace, inputs);
    this.#record(graph, namespace, inputs, name);
    const step = namespace ? outer.step : Number(metadata.langgraph_step);
    const scope = { isVoice: false, node: name, namespace, step };
    this.#scopes.set(runId, scope);
    if (name === "model_request" && this.#options.drafts) nodes.add(namespace, await nodesAfterAnswer(chain));
    scope.isVoice = graph.isVoice && !isHook(name) && !/summar/i.test(name);
  }

  override handleChainEnd(outputs: Fields, runId: string): void {
    const graph = this.#graphs.get(runId);
    if (graph?.journal && graph.journal !== this.journal.top) {
      this.#record(graph, "", outputs, undefined);
      graph.journal.hasEnded = true;
    }
    this.#end(runId);
  }

  override handleChainError(_error: unknown, runId: string): void {
    this.#end(runId);
  }

  override handleToolStart(
    tool: Serialized,
    _input: string,
    runId: string,
    parentId?: string,
    _tags?: string[],
    _metadata?: Fields,
    name?: string,
    callId?: string,
  ): void {
    const outer = this.#scopeOf(parentId);
    this.#scopes.set(runId, { ...outer, isVoice: false });
    if (outer.isVoice)
      this.#showRunning(runId, { type: "tool", name: name ?? tool.id.at(-1) ?? "", id: callId });
  }

  /** The last tool of a top-level step shows as running until its result is stored. */
  override handleToolEnd(_output: unknown, runId: string): void {
    const key = this.#running.get(runId);
    if (key && this.#running.size === 1) {
      this.#finishedTools.set(key, this.#scopeOf(runId).step);
      this.#running.delete(runId);
    }
    this.#end(runId);
  }

  override handleToolError(_error: unknown, runId: string): void {
    this.#end(runId);
  }

  override handleRetrieverStart(_retriever: Serialized, _query: string, runId: string): void {
    this.#scopes.set(runId, OUTSIDE);
  }

  override handleChatModelStart(
    _model: Serialized,
    _messages: BaseMessage[][],
    runId: string,
    parentId?: string,
    extra?: Fields,
    tags: string[] = [],
    metadata: Fields = {},
  ): void {
    const { isVoice, node, namespace, step } = this.#scopeOf(parentId);
    const isSilenced = tags.some((tag) => SILENCING_TAGS.includes(tag)) || metadata.lc_source !== undefined;
    // `withStructuredOutput` gives its caller a value, and no message. An agent's answer in a format is one.
    const isValue =
      fieldsOf(extra?.options).ls_structured_output_format !== undefined && node !== "model_request";
    if (!this.#options.drafts || !isVoice || node === undefined || isSilenced || isValue) return;
    if (this.#options.nodes.guards(namespace, "agent")) return;
    this.speeches.set(runId, new Speech(this.#drafts, step, this.#options));
  }

  override handleLLMNewToken(
    token: string,
    indices: { completion?: number } | undefined,
    runId: string,
    _parentId?: string,
    _tags?: string[],
    fields?: HandleLLMNewTokenCallbackFields,
  ): void {
    const speech = this.#speaking(runId);
    if (!speech || indices?.completion) return;
    const message = (fields?.chunk as ChatGenerationChunk | undefined)?.message;
    if (message) speech.addChunk(message as AIMessageChunk);
    else speech.addToken(token);
  }

  override handleChatModelStreamEvent(event: ChatModelStreamEvent, runId: string): void {
    this.#speaking(runId)?.addEvent(event);
  }

  override handleLLMEnd({ generations }: LLMResult, runId: string): void {
    this.#speaking(runId)?.finish((generations[0]?.[0] as ChatGeneration | undefined)?.message);
  }

  /** A retry or a fallback begins a draft of its own. */
  override handleLLMError(_error: unknown, runId: string): void {
    const speech = this.#speaking(runId);
    if (!speech) return;
    this.#drafts.drop(speech.key);
    this.speeches.delete(runId);
  }

  /** After a stop, a draft stays as it was. */
  #speaking(runId: string): Speech | undefined {
    return this.#options.signal.aborted ? undefined : this.speeches.get(runId);
  }

  #scopeOf(runId: string | undefined): Scope {
    return (runId !== undefined && this.#scopes.get(runId)) || OUTSIDE;
  }

  #startOutermost(runId: string, metadata: Fields): void {
    const isOurs =
      metadata.langgraph_node === undefined && String(metadata.thread_id) === this.#options.threadId;
    this.#scopes.set(runId, { ...OUTSIDE, isVoice: isOurs });
    if (!isOurs) return;
    this.sawGraph = true;
    let end = () => {};
    const ended = new Promise<void>((resolve) => {
      end = resolve;
    });
    this.#outermost.set(runId, { ended, end });
  }

  #startGraph(runId: string, namespace: string, state: Fields): GraphRun {
    let graph: GraphRun = { journal: this.journal.top, isVoice: true };
    if (namespace) {
      const messages = this.#messagesIn(state);
      const outer = this.#scopeOf(runId);
      // What a subgraph says counts only once the guardrails of the graph around it have seen it.
      const isGuarded = this.#options.nodes.guardsAny(outer.namespace);
      const journal = isGuarded
        ? undefined
        : this.journal.openSubgraph(messages ?? [], { isResumed: this.resumed.has(namespace) });
      this.missedSome ||= isGuarded;
      graph = { journal, isVoice: journal !== undefined || messages === undefined || isGuarded };
      this.#showRunning(runId, { type: "subgraph", name: outer.node ?? "" });
    }
    this.#graphs.set(runId, graph);
    return graph;
  }

  /** Notes the messages that a graph holds as `node` begins, unless a guardrail has yet to see them. */
  #record(graph: GraphRun, namespace: string, state: Fields, node: string | undefined): void {
    const { journal, lastNode } = graph;
    graph.lastNode = node;
    const messages = journal && this.#messagesIn(state);
    if (!journal || !messages) return;
    const { nodes, guardrails } = this.#options;
    const awaits = (what: "agent" | "tool") =>
      node !== undefined && guardrails.mayLeadToRewrite(node, what) && nodes.guards(namespace, what);
    const isUnchecked = awaits("agent") || awaits("tool");
    const isFromUser = (message: BaseMessage) => speakerOf(message)?.message_type === "user";
    const isNew = ({ id = "" }: BaseMessage) => !journal.said.has(id);
    if (lastNode !== undefined && isMiddlewareStep(lastNode)) {
      for (const message of messages.filter(isNew).filter(isFromUser))
        this.injected.add(message.id as string);
    }
    const isFirst = journal.said.size === 0;
    const lastUser = messages.findLastIndex(isFromUser);
    const isChecked = (message: BaseMessage, index: number) =>
      !isNew(message) || isFromUser(message) || (isFirst && index < lastUser);
    journal.record(isUnchecked ? messages.filter(isChecked) : messages);
  }

  #messagesIn(state: Fields): BaseMessage[] | undefined {
    const value = state?.[this.#options.channel];
    return Array.isArray(value) ? messagesIn(value).messages.filter(isSpoken) : undefined;
  }

  #showRunning(runId: string, running: Parameters<Drafts["showRunning"]>[1]): void {
    if (!this.#options.drafts) return;
    const key = randomUUID();
    this.#running.set(runId, key);
    this.#drafts.showRunning(key, running);
  }

  #end(runId: string): void {
    const key = this.#running.get(runId);
    if (key) this.#drafts.drop(key);
    this.#outermost.get(runId)?.end();
    for (const byRun of [this.#running, this.#outermost, this.#scopes, this.#graphs]) byRun.delete(runId);
  }
}
