import {
  type AbstractChat,
  type ChatInit,
  type ChatRequestOptions,
  type ChatStatus,
  convertFileListToFileUIParts,
  generateId,
  getToolName,
  isToolUIPart,
  type UIMessage,
} from "ai";
import {
  type ActionTarget,
  Chat,
  type ChatOptions,
  type ChatState,
  Conversation,
  type Run,
} from "../client/index.ts";
import { equalJSON } from "../client/json.ts";
import { toAttachment } from "../panel/uploads.ts";
import type { Fields } from "../panel/values.ts";
import { attachmentAt, begin, ended, errorOf, failureOf, withFields } from "../react/acting.ts";
import { answerWithId, type Rated, Ratings } from "../react/ratings.ts";
import { answerTo, idsOf, QUESTION } from "./decisions.ts";
import { UIMessages } from "./messages.ts";

export interface Settings<Message extends UIMessage>
  extends Pick<ChatInit<Message>, "onError" | "onFinish" | "onToolCall"> {
  action?: ActionTarget;
  /** Goes with each action to the agent, under the `body` of a single call. */
  body?: object;
}

export interface Shown extends Pick<ChatState, "error" | "source">, Pick<Rated, "feedback"> {
  readonly messages: UIMessage[];
  readonly status: ChatStatus;
  readonly failure: Error | undefined;
}

type Sent = NonNullable<Parameters<AbstractChat<UIMessage>["sendMessage"]>[0]>;

const textIn = ({ parts }: UIMessage) =>
  parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");

const filesIn = ({ parts }: UIMessage) => parts.filter((part) => part.type === "file");

async function messageOf(sent: Sent): Promise<UIMessage> {
  const message = { id: generateId(), role: "user" } as const;
  if (sent.parts) return { ...message, parts: sent.parts };
  const files = Array.isArray(sent.files) ? sent.files : await convertFileListToFileUIParts(sent.files);
  const text = "text" in sent && sent.text ? [{ type: "text" as const, text: sent.text }] : [];
  return { ...message, parts: [...files, ...text] };
}

/** One open chat, with the AI SDK's actions. As there, one that fails shows as the chat's error, and resolves. */
export class UIChat {
  readonly renewsToken: boolean;
  readonly #chat: Chat;
  readonly #conversation: Conversation;
  readonly #messages: UIMessages;
  readonly #ratings = new Ratings();
  readonly #settings: () => Settings<UIMessage>;
  #changed = () => {};
  #shown: Shown | undefined;
  /** How many actions are posted whose runs do not show yet, and the end of the last of those. */
  #beginning = 0;
  #begun: Promise<unknown> = Promise.resolve();
  /** A message that the history lacks so far. It stays if it is refused, and `regenerate` sends it again. */
  #unsent: { message: UIMessage; after: string | undefined } | undefined;
  readonly #given = new Map<string, Fields>();
  /** Those of them that have gone with an answer, and must not answer the same question if it comes again. */
  readonly #posted = new WeakSet<Fields>();
  /** An action's failure. It is forgotten with the next action, and when any tab's next run begins. */
  #refusal: Error | undefined;
  #run: Run | null = null;
  #runFailure: Error | undefined;
  #chatFailure: Error | undefined;

  constructor(options: ChatOptions, settings: () => Settings<UIMessage>) {
    this.renewsToken = typeof options.token === "function";
    this.#chat = new Chat({ ...options, channels: [] });
    this.#conversation = new Conversation(this.#chat);
    this.#settings = settings;
    this.#messages = new UIMessages(
      async (id) => (await toAttachment(new File([await this.#chat.attachment(id)], ""))).data,
      () => this.#changed(),
    );
  }

  subscribe(listener: () => void): void {
    this.#changed = listener;
    this.#chat.subscribe(listener);
  }

  /** Stops no run. */
  close(): void {
    this.#chat.close();
  }

  read(): Shown {
    const { run, error, source } = this.#chat.state;
    if (run !== this.#run) this.#follow(run);
    if (error) this.#chatFailure ??= new Error(error.message);
    let messages = this.#messages.list({ ...this.#conversation.state, run }, this.#given) as UIMessage[];
    if (this.#unsent && this.#isSaved(this.#unsent.message, this.#unsent.after)) this.#unsent = undefined;
    const isAnswered = messages.at(-1)?.role === "assistant";
    if (this.#unsent) messages = [...messages, this.#unsent.message];

    const isBeginning = this.#beginning > 0;
    const failure = this.#chatFailure ?? this.#refusal ?? (isBeginning ? undefined : this.#runFailure);
    let status: ChatStatus = failure ? "error" : "ready";
    if (run?.state === "running") status = isAnswered ? "streaming" : "submitted";
    else if (isBeginning) status = "submitted";
    const { messages: entries, feedback: given } = this.#chat.state;
    const feedback = this.#ratings.of(entries, given, this.#messages.answers);
    const shown = { messages, status, failure, feedback, error, source };
    const names = Object.keys(shown) as (keyof Shown)[];
    if (!this.#shown || names.some((name) => shown[name] !== this.#shown?.[name])) this.#shown = shown;
    return this.#shown;
  }

  async send(sent: Sent | undefined, options?: ChatRequestOptions): Promise<void> {
    if (!sent) return this.#unsent || this.#runFailure ? this.regenerate(options) : undefined;
    const message = await messageOf(sent);
    if (sent.messageId == null) return this.#sendNew(message, options);
    const entry = this.#messages.entryOf(sent.messageId);
    if (!entry && sent.messageId === this.#unsent?.message.id) return this.#sendNew(message, options);
    if (entry?.message_type !== "user") throw new Error(`No user message has the id ${sent.messageId}.`);
    const original = this.read().messages.findLast(({ id }) => id === sent.messageId) as UIMessage;
    const files = filesIn(message);
    // An edit keeps its files. With other ones it is a new message, in the same place.
    if (files.length > 0 && !equalJSON(files, filesIn(original)))
      return this.#act(() => this.#post(message, options, { from: entry.parent_ts }));
    return this.#act(() => this.#with(options).edit(entry, textIn(message)));
  }

  async regenerate({
    messageId,
    ...options
  }: { messageId?: string } & ChatRequestOptions = {}): Promise<void> {
    const { run } = this.#chat.state;
    const lastId = this.read().messages.at(-1)?.id;
    const id = messageId ?? lastId ?? "";
    if (id === this.#unsent?.message.id) return this.#sendNew(this.#unsent.message, options);
    if (id === lastId && run && failureOf(run)) return this.#act(() => this.#with(options).resume(run.id));
    const entry = this.#messages.entryOf(id);
    if (!entry) throw new Error(`No message has the id ${id}.`);
    return this.#act(() => this.#with(options).retry(entry));
  }

  /** Takes a decision or an output. Its interrupt is answered once it has all, and the last answer starts the run. */
  async give(id: string, fields: Fields, options?: ChatRequestOptions): Promise<void> {
    this.#given.set(id, fields);
    this.#changed();
    // A call shows before its run has ended, and an answer just before this one has a run too.
    let begun: unknown;
    do {
      begun = this.#begun;
      await begun;
      await ended(this.#chat);
    } while (begun !== this.#begun);
    if (this.#posted.has(fields)) return;
    const { run } = this.#chat.state;
    const interrupt = run?.interrupts.find((each) => idsOf(each).includes(id));
    if (!run || !interrupt) {
      this.#given.delete(id);
      return this.#changed();
    }
    const whole = answerTo(interrupt, this.#given);
    if (!whole) return;
    for (const each of idsOf(interrupt)) this.#posted.add(this.#given.get(each) as Fields);
    const answers = { [interrupt.id]: whole.answer };
    const isLast = run.interrupts.length === 1;
    // Not awaited, as in the AI SDK: `onToolCall` may wait for this.
    void this.#carryOut(() => this.#with(options).answer(run.id, answers)).then((hasRun) => {
      for (const each of idsOf(interrupt)) this.#given.delete(each);
      this.#changed();
      if (hasRun && isLast) this.#report();
    });
  }

  async stop(): Promise<void> {
    await this.#begun;
    if (this.#chat.state.run?.state !== "running") return;
    const end = ended(this.#chat);
    await this.#with()
      .stop()
      .then(
        () => end,
        (error) => this.#refuse(error),
      );
  }

  /** It rejects, since a refused score is no failure of the chat. */
  async rate(messageId: string, score: 1 | -1 | 0, comment?: string): Promise<void> {
    const answer = answerWithId(messageId, this.#messages.answers());
    await this.#with()
      .rate(answer, score, comment)
      .catch((error) => Promise.reject(errorOf(error)));
  }

  clearError(): void {
    this.#refusal = this.#runFailure = undefined;
    this.#changed();
  }

  #follow(run: Run | null): void {
    const failure = failureOf(run);
    if (failure !== failureOf(this.#run) || run?.id !== this.#run?.id)
      this.#runFailure = failure ? new Error(failure) : undefined;
    if (run?.state === "running" && run.id !== this.#run?.id) this.#refusal = undefined;
    if (run?.state !== "running" && run?.state !== "waiting") this.#given.clear();
    this.#run = run;
  }

  #lastOfUser() {
    return this.#chat.state.messages.findLast(({ message_type }) => message_type === "user");
  }

  /** Another tab's message may come first, if this one is refused. */
  #isSaved(message: UIMessage, after: string | undefined): boolean {
    const last = this.#lastOfUser();
    if (last?.thread_ts === after) return false;
    return this.#beginning > 0 || !this.#refusal || String(last?.content).endsWith(textIn(message));
  }

  #sendNew(message: UIMessage, options?: ChatRequestOptions): Promise<void> {
    const unsent = { message, after: this.#lastOfUser()?.thread_ts };
    return this.#act(async () => {
      this.#unsent = unsent;
      this.#changed();
      try {
        return await this.#post(message, options);
      } catch (error) {
        this.#unsent = unsent;
        throw error;
      }
    });
  }

  async #post(message: UIMessage, options?: ChatRequestOptions, fields?: object): Promise<string> {
    const other = message.parts.find(({ type }) => type !== "text" && type !== "file");
    if (other) throw new Error(`A message can have text and files, but no part of the type ${other.type}.`);
    const files = filesIn(message).map(({ url, filename, mediaType }) =>
      attachmentAt(url, filename, mediaType),
    );
    const attachments = await Promise.all(files);
    return this.#with(options, fields).send(textIn(message), attachments);
  }

  #with({ body: own, headers }: ChatRequestOptions = {}, fields?: object): Conversation {
    const { action, body } = this.#settings();
    const more = { ...((body ?? own) && { body: { ...body, ...own } }), ...fields };
    this.#conversation.action = withFields(this.#chat.authorized(action), more, headers);
    return this.#conversation;
  }

  async #act(post: () => Promise<string>): Promise<void> {
    if (await this.#carryOut(post)) this.#report();
  }

  /** Resolves to true at the end of the action's run, unless the action is refused or the chat has moved on. */
  async #carryOut(post: () => Promise<string>): Promise<boolean> {
    this.#refusal = this.#unsent = undefined;
    this.#beginning++;
    const begun = begin(this.#chat, post)
      .then(
        () => true,
        (error) => this.#refuse(error),
      )
      .finally(() => {
        this.#beginning--;
        this.#changed();
      });
    this.#begun = begun;
    this.#changed();
    if (!(await begun)) return false;
    const id = this.#run?.id;
    await ended(this.#chat);
    return this.#chat.state.connection !== "closed" && this.#run?.id === id;
  }

  #refuse(thrown: unknown): void {
    this.#refusal = errorOf(thrown);
    this.#changed();
    this.#settings().onError?.(this.#refusal);
  }

  /** Only the tab that began a run hears of its end, so that a client's tool runs once. */
  #report(): void {
    const { onError, onFinish, onToolCall } = this.#settings();
    const { messages } = this.read();
    const [message, { state, interrupts = [] }] = [messages.at(-1), this.#run ?? ({} as Partial<Run>)];
    if (!message) return;
    if (this.#runFailure) onError?.(this.#runFailure);
    for (const part of message.parts) {
      if (!isToolUIPart(part) || part.state !== "input-available") continue;
      const { toolCallId, input } = part;
      if (getToolName(part) === QUESTION || !interrupts.some(({ id }) => id === toolCallId)) continue;
      const dynamic = part.type === "dynamic-tool";
      void onToolCall?.({ toolCall: { toolCallId, toolName: getToolName(part), input, dynamic } as never });
    }
    onFinish?.({
      message,
      messages,
      isAbort: state === "stopped",
      isDisconnect: false,
      isError: !!failureOf(this.#run),
    });
  }
}
