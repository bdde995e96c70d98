// Follows a run through LangChain's callbacks: what the agent says, and what runs.
import { randomUUID } from "node:crypto";
import { BaseCallbackHandler, type HandleLLMNewTokenCallbackFields } from "@langchain/core/callbacks/base";
import type { ChatModelStreamEvent } from "@langchain/core/language_models/event";
import type { Serialized } from "@langchain/core/load/serializable";
import type { AIMessageChunk, BaseMessage } from "@langchain/core/messages";
import type { ChatGeneration, ChatGenerationChunk, LLMResult } from "@langchain/core/outputs";
import { type Fields, fieldsOf } from "../transcript/fields.ts";
import { isHook } from "../transcript/guardrails.ts";
import { MODEL_NODE, START, TOOLS_NODE } from "../transcript/steps.ts";
import { Drafts } from "./drafts.ts";
import type { KnownNodes } from "./lookahead.ts";
import type { GraphRun, Recorder } from "./recorder.ts";
import { Speech } from "./speech.ts";

export interface WatchOptions {
  threadId: string;
  reasoning: boolean;
  drafts: boolean;
  keepsChat: boolean;
  recorder: Recorder;
  nodes: KnownNodes;
  signal: AbortSignal;
  warn: (message: string) => void;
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

const OUTSIDE: Scope = { isVoice: false, namespace: "", step: 0 };
const SILENCING_TAGS = ["nostream", "langsmith:nostream"];

export class Watcher extends BaseCallbackHandler {
  override name = "chatfold";
  /** Callbacks that are not awaited share one queue with every tracer, and come late. These never wait. */
  override awaitHandlers = true;
  readonly lc_prefer_streaming: boolean;
  /** The answers that no stored entry has replaced yet, by the id of the model's run. */
  readonly speeches = new Map<string, Speech>();
  /** Whether a graph has begun, as against a call that only reads or updates the state. */
  sawGraph = false;
  /** Whether the graph that started last was given a message of the user's. */
  beginsTurn = false;
  readonly #drafts: Drafts;
  readonly #options: WatchOptions;
  readonly #scopes = new Map<string, Scope>();
  readonly #graphs = new Map<string, GraphRun>();
  /** The keys of the drafts that show a tool or a subgraph as running. */
  readonly #running = new Map<string, string>();
  /** For each call of a model that has a speech, the task that made it. */
  readonly #tasks = new Map<string, unknown>();
  /** By task, the call whose model threw. Its draft stays until another call takes over, or the step ends. */
  readonly #broken = new Map<unknown, string>();
  readonly #finishedTools = new Map<string, number>();
  readonly #outermost = new Map<string, { ended: Promise<void>; end: () => void }>();

  constructor(drafts: Drafts, options: WatchOptions) {
    super();
    this.#drafts = drafts;
    this.#options = options;
    this.lc_prefer_streaming = options.keepsChat;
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
      if (isPast || replaced.has(speech.key)) this.#dropSpeech(runId);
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
    if (parentId === undefined || !this.#scopes.has(parentId))
      return this.#startOutermost(runId, inputs, metadata);
    const outer = this.#scopeOf(parentId);
    const { nodes, recorder, threadId } = this.#options;
    const isNode = name === metadata.langgraph_node && tags?.some((tag) => tag.startsWith("graph:step:"));
    const isVoice = outer.isVoice && (!isNode || String(metadata.thread_id) === threadId);
    this.#scopes.set(runId, { ...outer, isVoice });
    if (!isNode || name === undefined || !isVoice) return;
    this.sawGraph = true;
    if (name === START) return;

    const namespace = String(metadata.langgraph_checkpoint_ns).split("|").slice(0, -1).join("|");
    const scope = {
      isVoice: false,
      node: name,
      namespace,
      step: namespace ? outer.step : Number(metadata.langgraph_step),
    };
    this.#scopes.set(runId, scope);
    const graph = this.#graphs.get(parentId) ?? this.#startGraph(parentId, namespace, inputs);
    // If this throws, what follows the node is unknown, and its models stay silent.
    await nodes.meet(namespace, name, chain).finally(() => recorder.startNode(graph, name, inputs));
    scope.isVoice = !graph.isPrivate && !isHook(name) && !/summar/i.test(name);
  }

  override handleChainEnd(outputs: Fields, runId: string): void {
    const graph = this.#graphs.get(runId);
    if (graph) this.#options.recorder.endGraph(graph, outputs);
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
    const isTagged = tags.some((tag) => SILENCING_TAGS.includes(tag));
    const isSilenced = isTagged || metadata.lc_source !== undefined || node === TOOLS_NODE;
    // `withStructuredOutput` gives its caller a value, and no message. An agent's answer in a format is one.
    const isValue = fieldsOf(extra?.options).ls_structured_output_format !== undefined && node !== MODEL_NODE;
    const { drafts, keepsChat, nodes, signal } = this.#options;
    if (!keepsChat || !isVoice || node === undefined || isSilenced || isValue || signal.aborted) return;
    // Drafts may be off because a node rewrites its model's answer, so a Stop must not keep that either.
    if (!drafts && !nodes.seesInside(namespace, node)) return;
    const { mayBeRewritten, advice } = nodes.outlookForSpeech(namespace);
    if (drafts && advice) this.#options.warn(`answers do not stream: ${advice}`);
    if (mayBeRewritten) return;
    const task = metadata.langgraph_checkpoint_ns;
    this.#dropSpeech(this.#broken.get(task));
    this.#tasks.set(runId, task);
    this.speeches.set(runId, new Speech(drafts ? this.#drafts : new Drafts(), step, this.#options));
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

  override handleLLMError(_error: unknown, runId: string): void {
    if (this.#speaking(runId)) this.#broken.set(this.#tasks.get(runId), runId);
  }

  #dropSpeech(runId = ""): void {
    const speech = this.speeches.get(runId);
    if (!speech) return;
    this.#tasks.delete(runId);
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

  #startOutermost(runId: string, input: Fields, metadata: Fields): void {
    const isOurs = metadata.langgraph_node === undefined;
    this.#scopes.set(runId, { ...OUTSIDE, isVoice: isOurs });
    if (!isOurs) return;
    let end = () => {};
    const ended = new Promise<void>((resolve) => {
      end = resolve;
    });
    this.#outermost.set(runId, { ended, end });
    const { recorder, threadId } = this.#options;
    this.beginsTurn = String(metadata.thread_id) === threadId && recorder.beginsTurn(input);
  }

  #startGraph(runId: string, namespace: string, state: Fields): GraphRun {
    const outer = this.#scopeOf(runId);
    const graph = this.#options.recorder.startGraph(namespace, outer.namespace, state);
    this.#graphs.set(runId, graph);
    if (namespace) this.#showRunning(runId, { type: "subgraph", name: outer.node ?? "" });
    return graph;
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
