// Follows a run through LangChain's callbacks: its tasks, their tools, and the calls of models that are its voice.
import { BaseCallbackHandler, type HandleLLMNewTokenCallbackFields } from "@langchain/core/callbacks/base";
import type { ChatModelStreamEvent } from "@langchain/core/language_models/event";
import type { Serialized } from "@langchain/core/load/serializable";
import { type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatGeneration, ChatGenerationChunk, LLMResult } from "@langchain/core/outputs";
import type { Drafts } from "../../agent/drafts.ts";
import { type Fields, fieldsOf, listOf } from "../../agent/fields.ts";
import type { Running } from "../../agent/turns.ts";
import { plain } from "../json.ts";
import { messagesIn } from "../messages.ts";
import { MODEL_NODE, nodeOf, pathOf, START, TOOLS_NODE } from "../steps.ts";
import { ModelCalls } from "./model-calls.ts";
import { Progress } from "./progress.ts";
import { Conversation, named, type Task } from "./tasks.ts";

export interface WatchOptions {
  threadId: string;
  channel: string;
  keepsChat: boolean;
  drafts: Drafts;
  signal: AbortSignal;
  /** Whether what a model says in the node with this path may be kept before the node has written it. */
  mayKeep(nodes: string[]): boolean;
  /** Whether readers may see what that node and its tools are doing. */
  showsProgress(nodes: string[]): boolean;
  /** That node has written an answer that could not be. */
  heldBack(nodes: string[]): void;
  /** Resolves when all that the graph has written so far is stored. */
  stored(): Promise<void>;
  fail(error: unknown): void;
}

interface LiveTask extends Required<Task> {
  conversation: Conversation;
  /** The number of the top-level task that it is, or runs in. */
  topStep: number;
  /** What its last call of a model threw. */
  modelError?: unknown;
  wasHeldBack?: boolean;
  /** A checkpoint that is on its way has told of it. */
  isTold?: boolean;
}

/** Where a runnable runs. It passes this on to those that it calls. */
interface Scope {
  /** False inside a tool, and wherever else a model works for the agent and does not speak for it. */
  isVoice: boolean;
  task?: LiveTask;
}

const OUTSIDE: Scope = { isVoice: false };
const SILENT_NODE = /summar|\.(before|after)_(agent|model)$/i;
const SILENCING_TAGS = ["nostream", "langsmith:nostream"];
const GAVE_UP = /^Model call failed after \d+ attempts? with /;

export class Watcher extends BaseCallbackHandler {
  override name = "chatfold";
  /** Callbacks that are not awaited share one queue with every tracer, and come late. These never wait. */
  override awaitHandlers = true;
  readonly lc_prefer_streaming: boolean;
  /** Whether a graph has begun, as against a call that only reads or updates the state. */
  sawGraph = false;
  /** Whether the graph that started last was given a message of the user's. */
  beginsTurn = false;
  sawTool = false;
  /** By namespace, the ids of the messages that a resumed subgraph was loaded with. */
  readonly loaded = new Map<string, unknown[]>();
  readonly progress: Progress;
  readonly calls: ModelCalls;
  readonly #options: WatchOptions;
  readonly #scopes = new Map<string, Scope>();
  /** By the id of a graph's run. One that has a conversation of its own has none here. */
  readonly #graphs = new Map<string, Conversation | undefined>();
  /** By the id of their runs, and in the order in which they ended. They stay until a checkpoint has saved them. */
  readonly #tasks = new Map<string, LiveTask>();
  readonly #outermost = new Map<string, { ended: Promise<void>; end: () => void }>();

  constructor(options: WatchOptions) {
    super();
    this.#options = options;
    this.progress = new Progress(options.drafts);
    this.calls = new ModelCalls(options.drafts);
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

  /** Those that no checkpoint has saved. */
  tasks(): Task[] {
    return [...this.#tasks.values()];
  }

  /** Those that the checkpoint of a step saves. Each is given once. */
  tell(step: number): Task[] {
    const tasks = [...this.#tasks.values()].filter(({ topStep, isTold }) => topStep <= step && !isTold);
    for (const task of tasks) task.isTold = true;
    return tasks;
  }

  /** Forgets the tasks that a checkpoint has saved, and their drafts, but for those whose entries are held back. */
  stepStored(step: number, held: string[]): void {
    this.calls.stepStored(step, held);
    for (const [runId, task] of this.#tasks) {
      if (task.topStep > step) continue;
      for (const key of task.tools.keys()) this.#options.drafts.drop(key);
      this.#tasks.delete(runId);
    }
  }

  override handleChainStart(
    _chain: Serialized,
    inputs: Fields,
    runId: string,
    parentId?: string,
    tags?: string[],
    metadata: Fields = {},
    _type?: string,
    name?: string,
  ): void {
    const outer = this.#scopes.get(parentId as string);
    const isOurs = String(metadata.thread_id) === this.#options.threadId;
    if (!outer) {
      this.#startOutermost(runId, isOurs ? inputs : {}, metadata);
      return;
    }
    const isNode = name === metadata.langgraph_node && tags?.some((tag) => tag.startsWith("graph:step:"));
    this.#scopes.set(runId, isNode ? OUTSIDE : outer);
    this.progress.enter(runId, parentId, { isNode });
    if (!isNode || !outer.isVoice || !isOurs) return;
    this.sawGraph = true;
    const namespace = String(metadata.langgraph_checkpoint_ns);
    const conversation = this.#conversationOf(parentId as string, outer.task, namespace, inputs);
    if (!conversation) this.progress.enter(runId, parentId, { isNode });
    if (!conversation || (name === START && outer.task)) return;
    if (name !== START) conversation.see(inputs);
    const [path, step] = [pathOf(namespace), Number(metadata.langgraph_step)];
    // A node that is tried again takes the place of its last try.
    for (const [id, earlier] of this.#tasks)
      if (earlier.open && earlier.path.join() === path.join()) this.#endTask(id, earlier);
    const task = {
      path,
      step,
      open: true,
      messages: [],
      tools: new Map(),
      conversation,
      topStep: outer.task?.topStep ?? step,
    };
    this.#tasks.set(runId, task);
    this.#scopes.set(runId, { isVoice: !SILENT_NODE.test(String(name)), task });
    this.#follow(runId, task, { type: "subgraph", name: String(name) });
  }

  override handleChainEnd(outputs: Fields, runId: string): void {
    const task = this.#tasks.get(runId);
    this.#end(runId);
    if (!task) return;
    const messages = task.conversation.write(outputs);
    // LangChain's retry middleware gives up with the provider's error as an answer.
    if (task.modelError && messages.some(({ message }) => GAVE_UP.test(message.text))) {
      this.#options.fail(task.modelError);
      return;
    }
    if (task.wasHeldBack && messages.length > 0) this.#options.heldBack(task.path.map(nodeOf));
    Object.assign(task, { messages, open: false });
    this.#endTask(runId, task);
    this.#tasks.set(runId, task);
  }

  override handleChainError(_error: unknown, runId: string): void {
    this.#end(runId);
  }

  /** A tool waits until its call is durable, so that no crash can hide that it may have run. */
  override async handleToolStart(
    tool: Serialized,
    input: string,
    runId: string,
    parentId?: string,
    _tags?: string[],
    _metadata?: Fields,
    name = tool.id.at(-1) ?? "",
    id?: string,
  ): Promise<void> {
    const { isVoice, task } = this.#scopes.get(parentId as string) ?? OUTSIDE;
    this.#scopes.set(runId, { isVoice: false, task });
    this.sawTool = true;
    await this.#options.stored();
    if (this.#options.signal.aborted) {
      // Not every tool looks at the signal, and without this LangChain would only log the error.
      this.raiseError = true;
      throw new DOMException("chatfold: the run was cut off before this tool started", "AbortError");
    }
    if (!isVoice || !task) return this.progress.beginStep(runId, parentId, name, input);
    task.tools.set(runId, { id, name });
    this.#follow(runId, task, { type: "tool", name, id });
    this.#options.drafts.showRunning(runId, { type: "tool", name, id });
    this.#dropFinishedTools();
  }

  override handleToolEnd(output: unknown, runId: string): void {
    const tool = this.#scopes.get(runId)?.task?.tools.get(runId);
    const message = ToolMessage.isInstance(output) ? named(output) : undefined;
    if (tool) Object.assign(tool, { returned: true, result: message && { id: message.id, message } });
    this.#scopes.delete(runId);
    this.progress.end(
      runId,
      (message as ToolMessage | undefined)?.status === "error" ? "failure" : "success",
    );
    this.#dropFinishedTools();
  }

  #follow(runId: string, task: LiveTask, running: Running): void {
    if (this.#options.showsProgress(task.path.map(nodeOf))) this.progress.begin(runId, running);
    else this.progress.leave(runId);
  }

  /** The last tool of a step shows as running until its result is stored. */
  #dropFinishedTools(): void {
    const tools = [...this.#tasks.values()].flatMap((task) => [...task.tools]);
    if (tools.every(([, { returned, threw }]) => returned || threw)) return;
    for (const [key, { returned }] of tools) if (returned) this.#options.drafts.drop(key);
  }

  override handleToolError(error: unknown, runId: string): void {
    const tools = this.#scopes.get(runId)?.task?.tools;
    const { name, is_bubble_up: waits } = fieldsOf(error);
    const tool = tools?.get(runId);
    // One that was cut off may have done its work all the same.
    if (waits) tools?.delete(runId);
    else if (tool && name !== "AbortError" && !this.#options.signal.aborted) tool.threw = true;
    this.progress.end(runId, waits ? "pending" : "failure");
    this.#end(runId);
  }

  override handleRetrieverStart(_retriever: Serialized, _query: string, runId: string): void {
    this.#scopes.set(runId, OUTSIDE);
  }

  override handleChatModelStart(
    _model: Serialized,
    [prompt = []]: BaseMessage[][],
    runId: string,
    parentId?: string,
    extra?: Fields,
    tags: string[] = [],
    metadata: Fields = {},
  ): void {
    const { isVoice, task } = this.#scopes.get(parentId as string) ?? OUTSIDE;
    if (!isVoice || !task || this.#options.signal.aborted) return;
    const nodes = task.path.map(nodeOf);
    const isGivenChat = prompt.some(({ id, additional_kwargs }) => id || additional_kwargs?.lc_source);
    const isTagged = tags.some((tag) => SILENCING_TAGS.includes(tag)) || metadata.lc_source !== undefined;
    // `withStructuredOutput` gives its caller a value, and no message. An agent's answer in a format is one. But in
    // an agent's node, a call with a prompt of its own is some middleware's, such as for a summary.
    const isValue = fieldsOf(extra?.options).ls_structured_output_format !== undefined;
    if (isTagged || nodes.at(-1) === TOOLS_NODE || (nodes.at(-1) === MODEL_NODE ? !isGivenChat : isValue))
      return;
    this.#scopes.set(runId, { isVoice: false, task });
    this.calls.dropThrown(task);
    if (this.#options.keepsChat && this.#options.mayKeep(nodes))
      this.calls.begin(runId, { task, isGivenChat });
    else task.wasHeldBack = true;
  }

  override handleLLMNewToken(
    token: string,
    indices: { completion?: number } | undefined,
    runId: string,
    _parentId?: string,
    _tags?: string[],
    fields?: HandleLLMNewTokenCallbackFields,
  ): void {
    if (indices?.completion || !this.#isSpeaking(runId)) return;
    const {
      content = token,
      additional_kwargs: extra,
      tool_call_chunks: calls,
    } = fieldsOf((fields?.chunk as ChatGenerationChunk)?.message);
    const isToken =
      typeof content === "string" && listOf(calls).length + Object.keys(fieldsOf(extra)).length === 0;
    this.#options.drafts.add(
      runId,
      isToken ? content : plain({ content, additional_kwargs: extra, tool_call_chunks: calls }),
    );
  }

  /** Models report these instead of chunks under `streamEvents` of version 3. */
  override handleChatModelStreamEvent(event: ChatModelStreamEvent, runId: string): void {
    const isNews = event.event === "content-block-start" || event.event === "content-block-delta";
    if (isNews && this.#isSpeaking(runId)) this.#options.drafts.add(runId, plain({ ...event }));
  }

  override handleLLMEnd({ generations }: LLMResult, runId: string): void {
    const { message, generationInfo } = (generations[0]?.[0] ?? {}) as Partial<ChatGeneration>;
    // A streamed message lacks the reason why it ended, which may be that it was cut off.
    if (message?.response_metadata && generationInfo?.finish_reason)
      (message.response_metadata as Fields).finish_reason ??= generationInfo.finish_reason;
    const [task, call] = [this.#scopes.get(runId)?.task, this.calls.get(runId)];
    if (task) task.modelError = undefined;
    if (call && this.#isSpeaking(runId)) call.message = message;
    this.#options.drafts.end(runId);
    this.#scopes.delete(runId);
  }

  override handleLLMError(error: unknown, runId: string): void {
    const [task, call] = [this.#scopes.get(runId)?.task, this.calls.get(runId)];
    if (task) task.modelError = error;
    if (call) call.hasThrown = true;
    this.#scopes.delete(runId);
  }

  /** After a stop, a draft stays as it was. */
  #isSpeaking(runId: string): boolean {
    return this.calls.get(runId) !== undefined && !this.#options.signal.aborted;
  }

  #endTask(runId: string, task: LiveTask): void {
    this.#tasks.delete(runId);
    this.calls.taskEnded(task);
  }

  /** A subgraph goes on with the chat if it is given any message of the graph around it, or has no messages. */
  #conversationOf(
    graphId: string,
    outer: LiveTask | undefined,
    namespace: string,
    state: Fields,
  ): Conversation | undefined {
    if (this.#graphs.has(graphId)) return this.#graphs.get(graphId);
    const { channel, drafts } = this.#options;
    const given = state?.[channel] === undefined ? undefined : messagesIn(state[channel]).map(({ id }) => id);
    const ids = this.loaded.get(namespace.slice(0, namespace.lastIndexOf("|"))) ?? given;
    const isShared = !outer || !ids || ids.some((id) => outer.conversation.has(id));
    this.#graphs.set(graphId, isShared ? new Conversation(channel) : undefined);
    if (outer) {
      const running = { type: "subgraph", name: nodeOf(outer.path.at(-1) ?? "") } as const;
      drafts.showRunning(graphId, running);
      if (!isShared) this.#follow(graphId, outer, running);
    }
    return this.#graphs.get(graphId);
  }

  #startOutermost(runId: string, input: Fields, metadata: Fields): void {
    const isOurs = metadata.langgraph_node === undefined;
    this.#scopes.set(runId, { isVoice: isOurs });
    if (!isOurs) return;
    let end = () => {};
    const ended = new Promise<void>((resolve) => {
      end = resolve;
    });
    this.#outermost.set(runId, { ended, end });
    this.beginsTurn =
      messagesIn(input?.[this.#options.channel]).find(({ type }) => !/system|remove/.test(type))?.type ===
      "human";
  }

  #end(runId: string): void {
    this.progress.end(runId);
    this.#options.drafts.drop(runId);
    this.#outermost.get(runId)?.end();
    for (const byRun of [this.#outermost, this.#scopes, this.#graphs]) byRun.delete(runId);
  }
}
