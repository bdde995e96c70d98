import type { AgentServerAdapter } from "@langchain/react";
import { type ActionTarget, Chat, type ChatOptions, type ChatState, Conversation } from "../client/index.ts";
import { Listeners } from "../client/listeners.ts";
import { type Fields, fieldsOf, stringOf } from "../panel/values.ts";
import { begin, ended, errorOf, failureOf, until, withFields } from "../react/acting.ts";
import { answerWithId, type Rated, Ratings } from "../react/ratings.ts";
import { answersOf, listOf, userMessageOf } from "./commands.ts";
import { type Known, Teller, type Told } from "./events.ts";
import { answersIn, messagesOf } from "./messages.ts";
import { API_URL, answerSideRequests, stoppers } from "./side-requests.ts";

export interface TransportOptions extends ChatOptions {
  /** Where actions go. */
  action?: ActionTarget;
}

type Stream = ReturnType<NonNullable<AgentServerAdapter["openEventStream"]>>;
type Event = Stream["events"] extends AsyncIterable<infer Each> ? Each : never;

/** Long enough for the hook to go from reading the state to opening a stream. */
const LINGER_MS = 1000;

/** The open chat, while anything uses it. */
interface Session extends Known {
  readonly chat: Chat;
  readonly conversation: Conversation;
  users: number;
  closing?: ReturnType<typeof setTimeout>;
  /** The last action that starts a run, until that shows, and the last Stop, until its run has ended. */
  begun?: Promise<unknown>;
  stopped?: Promise<unknown>;
}

/** A `transport` for `useStream` of `@langchain/react`, on one chat of any format. Making one opens nothing. */
export class ChatfoldTransport implements AgentServerAdapter, Rated {
  /** Give this to `useStream` too, which otherwise shows nothing before its first `submit`. */
  readonly threadId: string;
  readonly apiUrl = API_URL;
  /** It may be changed at any time. */
  action: ActionTarget | undefined;
  readonly #options: ChatOptions;
  readonly #listeners = new Listeners<ChatState>();
  readonly #ratings = new Ratings();
  #session: Session | undefined;
  #state: ChatState | undefined;
  #count = 0;

  constructor({ action, channels = ["*"], ...options }: TransportOptions) {
    this.threadId = String(options.workflow);
    this.action = action;
    this.#options = { ...options, channels };
  }

  /** The chat's, once the hook has opened it. */
  get state(): ChatState | undefined {
    return this.#state;
  }

  readonly subscribe = (listener: (state: ChatState) => void): (() => void) => this.#listeners.add(listener);

  /** Stops the run that is working, whichever tab began it. */
  stop(): Promise<void> {
    return this.#using(async (session) => {
      await session.begun;
      if (session.chat.state.run?.state !== "running") return;
      const end = ended(session.chat);
      session.conversation.action = this.action;
      const accepted = session.conversation.stop();
      session.stopped = accepted.then(() => end).catch(() => {});
      await accepted;
    });
  }

  get feedback(): Rated["feedback"] {
    const { messages = [], feedback = [] } = this.#state ?? {};
    return this.#ratings.of(messages, feedback, () => answersIn(messages));
  }

  readonly rate: Rated["rate"] = (messageId, score, comment) =>
    this.#using(async ({ chat, conversation }) => {
      conversation.action = this.action;
      const answer = answerWithId(messageId, answersIn(chat.state.messages));
      await conversation.rate(answer, score, comment).catch((error) => Promise.reject(errorOf(error)));
    });

  /** The bytes of a file or an image, by its block's `fileId`. */
  attachment(fileId: string): Promise<Blob> {
    return this.#using(({ chat }) => chat.attachment(fileId));
  }

  async open(): Promise<void> {}

  /** The chat closes with its last stream, since several hooks may share a transport. No run is stopped. */
  async close(): Promise<void> {}

  /** It does not tell whether a run is working. The hook then listens all the time, and so hears other tabs. */
  getState<State>(): Promise<{ values: State }> {
    // The hook asks as it renders, and on a server nothing would ever close the chat.
    if (typeof window === "undefined") return new Promise(() => {});
    return this.#using(async (session) => {
      await until(session.chat, ({ source }) => source !== "none");
      const { messages, channelValues, error } = session.chat.state;
      if (error) throw new Error(error.message);
      session.messages = messagesOf(messages);
      return { values: { ...channelValues, messages: session.messages } as State };
    });
  }

  async send({ id, method, params }: Parameters<AgentServerAdapter["send"]>[0]) {
    if (method !== "run.start" && method !== "input.respond") {
      const message = `chatfold has no command ${method}`;
      return { type: "error", id, error: "not_supported", message } as const;
    }
    const run_id = await this.#using(async (session) => {
      const fields = params as object as Fields;
      const post = () =>
        method === "run.start" ? this.#start(session, fields) : this.#answer(session, fields);
      const begun = begin(session.chat, post);
      session.begun = begun.catch(() => {});
      await begun.catch((error) => Promise.reject(errorOf(error)));
      const run = session.chat.state.run?.id ?? "";
      session.ownRun = run;
      stoppers.set(run, () => this.stop());
      void ended(session.chat).then(() => stoppers.delete(run));
      return run;
    });
    return { type: "success", id, result: { run_id } } as const;
  }

  events(): Stream["events"] {
    return this.openEventStream({ channels: ["values", "messages", "tools", "lifecycle", "input"] }).events;
  }

  openEventStream({ channels }: { channels: readonly string[] }): Stream {
    const session = this.#acquire();
    const teller = new Teller(session, channels);
    let [queue, isOpen, wake] = [[] as Event[], true, () => {}];
    const tell = (state: ChatState) => {
      if (state.source !== "none") for (const told of teller.tell(state)) queue.push(this.#eventOf(told));
      wake();
    };
    const unsubscribe = session.chat.subscribe(tell);
    tell(session.chat.state);
    async function* events() {
      while (isOpen) {
        const { error } = session.chat.state;
        const batch = queue;
        queue = [];
        if (batch.length > 0) yield* batch;
        else if (error) throw new Error(error.message);
        else await new Promise<void>((resolve) => (wake = resolve));
      }
    }
    const close = () => {
      if (isOpen) this.#release(session);
      isOpen = false;
      unsubscribe();
      wake();
    };
    return { events: events(), ready: Promise.resolve(), close };
  }

  #eventOf({ method, data, node, id }: Told): Event {
    const params = { namespace: [], timestamp: Date.now(), node, data };
    return { type: "event", method, seq: ++this.#count, event_id: id, params } as Event;
  }

  async #start(session: Session, { input, config }: Fields): Promise<string> {
    const { messages, ...body } = fieldsOf(input);
    for (const { id } of listOf(messages).map(fieldsOf)) if (id) session.echoed.add(stringOf(id));
    if (fieldsOf(fieldsOf(config).configurable).checkpoint_id)
      throw new Error("forkFrom is not supported: edit and retry with the client of chatfold.");
    await session.stopped;
    const { chat, conversation } = session;
    const { run } = chat.state;
    const message = messages == null && run && failureOf(run) ? undefined : await userMessageOf(messages);
    conversation.action = withFields(
      chat.authorized(this.action),
      Object.keys(body).length > 0 ? { body } : {},
    );
    return message
      ? conversation.send(message.text, message.attachments)
      : conversation.resume(run?.id ?? "");
  }

  async #answer({ chat, conversation }: Session, params: Fields): Promise<string> {
    conversation.action = this.action;
    return conversation.answer(chat.state.run?.id ?? "", answersOf(params));
  }

  async #using<Result>(use: (session: Session) => Promise<Result>): Promise<Result> {
    const session = this.#acquire();
    try {
      return await use(session);
    } finally {
      this.#release(session);
    }
  }

  #acquire(): Session {
    answerSideRequests();
    if (!this.#session || this.#session.chat.state.connection === "closed") {
      const chat = new Chat(this.#options);
      this.#session = {
        chat,
        conversation: new Conversation(chat),
        users: 0,
        messages: [],
        echoed: new Set(),
      };
      chat.subscribe((state) => {
        this.#state = state;
        this.#listeners.notify(state);
      });
    }
    clearTimeout(this.#session.closing);
    this.#session.users++;
    return this.#session;
  }

  #release(session: Session): void {
    if (--session.users === 0) session.closing = setTimeout(() => session.chat.close(), LINGER_MS);
  }
}
