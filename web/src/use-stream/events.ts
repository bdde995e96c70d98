// Tells the changes of a chat as the events of LangChain's agent protocol.
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatState, Draft, DraftPart, Run } from "../client/index.ts";
import { equalJSON } from "../client/json.ts";
import { failureOf } from "../react/acting.ts";
import { messagesOf } from "./messages.ts";

/** An event of the root namespace. Those with the same `id` are taken once, in whichever stream they come. */
export interface Told {
  readonly method:
    | "values"
    | "messages"
    | "tools"
    | "lifecycle"
    | "input.requested"
    | "checkpoints"
    | "custom";
  readonly data: object;
  readonly node?: string;
  readonly id?: string;
}

/** What a hook's streams have in common. */
export interface Known {
  /** What it was last given as its messages. */
  messages: readonly BaseMessage[];
  /** The messages that it has added itself, ahead of the history. */
  readonly echoed: Set<string>;
  /** The run of its last action. */
  ownRun?: string;
}

const standIn = (id: string) => new AIMessage({ id, content: "" });

function blockOf({ type, id, name }: DraftPart, index: number, text: string): object {
  if (type === "tool_call") return { type: "tool_call_chunk", id, name, index, args: text };
  return { type, [type]: text };
}

function deltaOf(part: DraftPart, more: string): object {
  if (part.type === "tool_call")
    return { type: "block-delta", fields: { type: "tool_call_chunk", args: part.text } };
  return { type: `${part.type}-delta`, [part.type]: more };
}

/** What tools have newly said of themselves, as LangGraph tells what `config.writer` gets. */
function progressIn({ drafts }: ChatState, before: ChatState | undefined): Told[] {
  return drafts.flatMap(({ key, running }) => {
    const former = before?.drafts.find((draft) => draft.key === key)?.running?.progress;
    const payload = running?.progress;
    return payload === undefined || equalJSON(payload, former) ? [] : { method: "custom", data: { payload } };
  });
}

/** One stream. Its first events tell all that there is. After those, a token is one event, whatever the history. */
export class Teller {
  readonly #known: Known;
  readonly #channels: readonly string[];
  #state: ChatState | undefined;
  #messages: readonly BaseMessage[];
  /** The drafts that it has told of, by key. */
  readonly #drafts = new Map<string, Draft>();
  /** By call: the message that made it, and the one that answered it. */
  readonly #calls = new Map<string, { call: BaseMessage; result?: BaseMessage }>();

  constructor(known: Known, channels: readonly string[]) {
    this.#known = known;
    this.#channels = channels;
    this.#messages = known.messages;
  }

  tell(state: ChatState): Told[] {
    const before = this.#state;
    this.#state = state;
    const [start, end] = state.run === before?.run ? [[], []] : this.#lifecycle(state.run, before?.run);
    const wantsChat = ["values", "messages", "tools"].some((channel) => this.#channels.includes(channel));
    const events = [
      ...start,
      ...(wantsChat ? this.#chat(state, before) : []),
      ...progressIn(state, before),
      ...end,
    ];
    return events.filter(({ method }) => this.#channels.includes(method.replace(".requested", "")));
  }

  #chat({ messages, drafts, channelValues }: ChatState, before: ChatState | undefined): Told[] {
    const spoken = drafts.filter(({ parts }) => parts.length > 0);
    const gone = [...this.#drafts.keys()].filter((key) => !spoken.some((draft) => draft.key === key));
    for (const key of gone) this.#drafts.delete(key);
    const ended = gone.map((node): Told => ({ method: "messages", node, data: { event: "message-finish" } }));
    const isSame =
      messages === before?.messages && channelValues === before.channelValues && gone.length === 0;
    const history = isSame ? [] : [...this.#values(gone), ...this.#tools()];
    return [...ended, ...history, ...spoken.flatMap((draft) => this.#draft(draft))];
  }

  /**
   * The hook keeps a message that it has, whatever later values say of it, until values that once named it no longer
   * do. So what is to go is first named, and what has changed is first left out. It renders only the last of these.
   */
  #values(goneDrafts: string[]): Told[] {
    const { messages: entries, channelValues } = this.#state as ChatState;
    const [before, after] = [this.#messages, messagesOf(entries)];
    const had = new Set(before);
    const { echoed } = this.#known;
    const hasSpoken = after.some((message) => !had.has(message) && message.type === "human");
    const loose = [...goneDrafts, ...(hasSpoken ? echoed : [])];
    if (hasSpoken) echoed.clear();
    const ids = new Set([...before.map(({ id }) => id), ...loose]);
    const kept = after.filter((message) => had.has(message) || !ids.has(message.id));

    const lists: (readonly BaseMessage[])[] = [];
    if (loose.length > 0) lists.push([...before, ...loose.map(standIn)]);
    // It passes over an empty list.
    const isEmptied = after.length === 0 && ids.size > 0;
    if (kept.length < after.length || isEmptied) lists.push([...kept, standIn("chatfold")]);
    lists.push(after);
    this.#messages = this.#known.messages = after;
    return lists.map((messages) => ({ method: "values", data: { ...channelValues, messages } }));
  }

  #tools(): Told[] {
    const now = new Map<string, { call: BaseMessage; name: string; args: unknown; result?: ToolMessage }>();
    for (const message of this.#messages) {
      const answered = ToolMessage.isInstance(message) && now.get(message.tool_call_id);
      if (answered) answered.result = message;
      for (const { id = "", name, args } of (message as AIMessage).tool_calls ?? [])
        now.set(id, { call: message, name, args });
    }
    const events: object[] = [];
    for (const [tool_call_id, { call, name, args, result }] of now) {
      const told = this.#calls.get(tool_call_id);
      if (told?.call === call && told.result === result) continue;
      this.#calls.set(tool_call_id, { call, result });
      if (told?.call !== call || told.result)
        events.push({ event: "tool-started", tool_call_id, tool_name: name, input: args });
      if (result?.status === "error")
        events.push({ event: "tool-error", tool_call_id, message: result.text });
      else if (result) events.push({ event: "tool-finished", tool_call_id, output: result.content });
    }
    return events.map((data) => ({ method: "tools", data }));
  }

  /** Each draft is a node of its own, since several may grow at once. */
  #draft(draft: Draft): Told[] {
    const told = this.#drafts.get(draft.key);
    if (told === draft) return [];
    this.#drafts.set(draft.key, draft);
    const goesOn = told?.parts.every(
      ({ type, text }, index) =>
        draft.parts[index]?.type === type && draft.parts[index].text.startsWith(text),
    );
    const events: object[] = goesOn ? [] : [{ event: "message-start", role: "ai", id: draft.key }];
    draft.parts.forEach((part, index) => {
      const former = goesOn ? told?.parts[index] : undefined;
      const more = part.text.slice(former?.text.length);
      if (!former) events.push({ event: "content-block-start", index, content: blockOf(part, index, "") });
      if (more) events.push({ event: "content-block-delta", index, delta: deltaOf(part, more) });
    });
    return events.map((data) => ({ method: "messages", node: draft.key, data }));
  }

  /** The events before and after those of the chat. */
  #lifecycle(run: Run | null, before: Run | null | undefined): [Told[], Told[]] {
    if (!run || (run.id === before?.id && run.state === before.state)) return [[], []];
    const isOld =
      !before && run.id !== this.#known.ownRun && run.state !== "running" && run.state !== "waiting";
    if (isOld) return [[], []];
    // A lost run may come back, and so run and end twice.
    const id = `${run.id} ${before?.id === run.id && before.state === "lost" ? "again" : ""}`;
    const event = (name: string, more?: object): Told[] => [
      { method: "lifecycle", id: `${id} ${name}`, data: { event: name, ...more } },
      // The hook pauses after a run's end, and reads on only when an event of another kind comes.
      { method: "checkpoints", data: { id: run.thread_ts ?? run.id } },
    ];
    const start = run.id === before?.id && before.state === "running" ? [] : event("running");
    if (run.state === "running") return [start, []];
    const error = failureOf(run);
    const asked = run.interrupts.map(
      ({ id: interrupt_id, value: payload }): Told => ({
        method: "input.requested",
        id: `${id} asks ${interrupt_id}`,
        data: { interrupt_id, payload },
      }),
    );
    if (error) return [start, event("failed", { error })];
    return [start, [...asked, ...event(run.state === "finished" ? "completed" : "interrupted")]];
  }
}
