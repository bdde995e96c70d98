// Fills a run's journal from the states that its nodes are given.
import type { BaseMessage } from "@langchain/core/messages";
import { type Fields, fieldsOf } from "../transcript/fields.ts";
import { followsModel, type Guarded, type Guardrails, isApproval } from "../transcript/guardrails.ts";
import { besideResults, isFromUser, messagesIn, speakerOf } from "../transcript/message.ts";
import { isMiddlewareStep, TOOLS_NODE } from "../transcript/steps.ts";
import { type GraphJournal, isSpoken, Journal } from "./journal.ts";
import type { KnownNodes } from "./lookahead.ts";

/** One invocation of the top-level graph or of a subgraph. */
export interface GraphRun {
  namespace: string;
  journal: GraphJournal | undefined;
  /** It has a conversation of its own, which is not the chat's. */
  isPrivate: boolean;
  lastNode?: string;
  /** Whether more than tools have run. A tool at which it was resumed may pass on the user's answer. */
  isUnderWay?: boolean;
}

export class Recorder {
  readonly journal = new Journal();
  /** The ids of messages that middleware or a tool wrote in the user's role. */
  readonly injected = new Set<string>();
  readonly #channel: string;
  readonly #guardrails: Guardrails;
  readonly #nodes: KnownNodes;
  /** The namespaces of subgraphs that go on with the chat's conversation from a checkpoint of their own. */
  readonly #resumed = new Set<string>();
  #loadedIds: ReadonlySet<unknown> = new Set();
  #missedSome = false;

  constructor(channel: string, guardrails: Guardrails, nodes: KnownNodes) {
    this.#channel = channel;
    this.#guardrails = guardrails;
    this.#nodes = nodes;
  }

  get sawAll(): boolean {
    return this.journal.top.said.size > 0 && !this.#missedSome;
  }

  /** A resumed subgraph may begin at a node that is given no messages, or only those that a summary left. */
  noteLoaded(namespace: string, values: Fields): void {
    const value = values[this.#channel];
    const ids = Array.isArray(value) ? value.map((message) => fieldsOf(message).id) : undefined;
    if (!namespace) this.#loadedIds = new Set(ids);
    else if (!ids || ids.some((id) => this.#loadedIds.has(id))) this.#resumed.add(namespace);
  }

  /** `state` is what its first node is given. */
  startGraph(namespace: string, outerNamespace: string, state: Fields): GraphRun {
    if (!namespace) return { namespace, journal: this.journal.top, isPrivate: false };
    const messages = this.#messagesIn(state);
    const isShared = this.#resumed.has(namespace) || this.journal.knowsAny(messages ?? []);
    // What a subgraph says counts only once the guardrails of the graph around it have seen it.
    const isGuarded = this.#nodes.guardsAny(outerNamespace);
    this.#missedSome ||= isShared && isGuarded;
    const journal = isShared && !isGuarded ? this.journal.openSubgraph() : undefined;
    return { namespace, journal, isPrivate: !isShared && messages !== undefined };
  }

  /** Notes the messages that a graph holds as `node` begins, but for those that a guardrail has yet to see. */
  startNode(graph: GraphRun, node: string, state: Fields): void {
    const awaits = (what: Guarded) =>
      this.#guardrails.mayLeadToRewrite(node, what) && this.#nodes.guards(graph.namespace, what);
    const mayAwait =
      followsModel(node) &&
      this.#nodes.mayHideGuardrail(graph.namespace, isApproval(node) ? "after_model" : undefined);
    const isUnchecked = awaits("agent") || awaits("tool") || mayAwait;
    // A declared guardrail may be many steps away, and a summary may come first.
    this.#missedSome ||= isUnchecked && this.#guardrails.declared().length > 0;
    this.#record(graph, state, isUnchecked);
    graph.lastNode = node;
    graph.isUnderWay ||= node !== TOOLS_NODE;
  }

  endGraph(graph: GraphRun, state: Fields): void {
    if (!graph.journal || !graph.namespace) return;
    this.#record(graph, state, false);
    graph.journal.hasEnded = true;
  }

  /** Whether the first to speak in a graph's input is the user. */
  beginsTurn(input: Fields): boolean {
    const first = messagesIn(input[this.#channel]).messages.find(speakerOf);
    return first !== undefined && isFromUser(first);
  }

  #record({ journal, lastNode, isUnderWay }: GraphRun, state: Fields, isUnchecked: boolean): void {
    const messages = journal && this.#messagesIn(state);
    if (!journal || !messages) return;
    const isNew = ({ id = "" }: BaseMessage) => !journal.said.has(id);
    const added = messages.filter(isNew);
    if (lastNode !== undefined && isMiddlewareStep(lastNode))
      for (const { id } of added.filter(isFromUser)) this.injected.add(id as string);
    if (lastNode === TOOLS_NODE && isUnderWay) for (const id of besideResults(added)) this.injected.add(id);
    const earlierTurns = journal.said.size === 0 ? messages.findLastIndex(isFromUser) : 0;
    const isChecked = (message: BaseMessage, index: number) =>
      index < earlierTurns || !isNew(message) || isFromUser(message);
    journal.record(isUnchecked ? messages.filter(isChecked) : messages);
  }

  #messagesIn(state: Fields): BaseMessage[] | undefined {
    const value = state?.[this.#channel];
    return Array.isArray(value) ? messagesIn(value).messages.filter(isSpoken) : undefined;
  }
}
