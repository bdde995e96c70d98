import {
  type Accepted,
  Client,
  type ClientOptions,
  type OwnerAccess,
  type OwnerAccessOptions,
  type ReaderAccess,
  type ThreadDescription,
} from "./client.ts";
import { DraftSender } from "./draft-sender.ts";
import type { DrainOptions } from "./drain.ts";
import type { AgentReply } from "./events.ts";
import { type Fields, fieldsOf } from "./fields.ts";
import { Relay, type RelayOptions, type RelayServices } from "./relay.ts";

export interface ChatfoldOptions extends ClientOptions {
  format: "ai-sdk" | "ag-ui";
  /** Whether readers get the model's reasoning. False by default. */
  reasoning?: boolean;
}

/** What the format's own client would have posted, beside the fields of the action's `body`. */
// biome-ignore lint/suspicious/noExplicitAny: the types are the framework's, which this package does not depend on
export type AgentInput = { messages: any[] } & Record<string, any>;

export interface AgentContext {
  /** Aborts on Stop from any tab, and whenever the run is cut off. */
  signal: AbortSignal;
}

/** Takes the conversation so far, and streams its format's events. */
export type Agent<Input = AgentInput> = (
  input: Input,
  context: AgentContext,
) => AgentReply | Promise<AgentReply>;

export type HandleOptions = RelayOptions;

/** Keeps the chats of an agent that speaks the AI SDK's protocol or AG-UI. It uses web APIs only. */
export class Chatfold {
  readonly #client: Client;
  readonly #services: RelayServices;

  constructor(options: ChatfoldOptions) {
    const { format, reasoning = false } = options;
    if (format !== "ai-sdk" && format !== "ag-ui")
      throw new TypeError('chatfold: format must be "ai-sdk" or "ag-ui"');
    if (typeof reasoning !== "boolean") throw new TypeError("chatfold: reasoning must be true or false");
    this.#client = new Client(options);
    const [{ turns }, settings] = [this.#client, { format, reasoning }];
    const sender = new DraftSender(turns, settings, (message) => console.warn(`chatfold: ${message}`));
    this.#services = { turns, settings, sender };
  }

  /**
   * Does what `<chatfold-panel>` posted, once you have checked that the thread is the user's. It resolves when the
   * action is accepted, and the run goes on. It rejects with a `status` and a `message` for the browser.
   */
  handle<Input = AgentInput>(
    agent: Agent<Input>,
    threadId: string,
    action: unknown,
    options: HandleOptions = {},
  ) {
    const client = this.#client;
    return this.#handle(
      agent,
      () => ({ key: client.keyOf(threadId), prefix: client.prefix }),
      action,
      options,
    );
  }

  /** Like `handle`, for whichever of this owner's chats the action names. It does the list's actions too. */
  handleFor<Input = AgentInput>(
    owner: string,
    agent: Agent<Input>,
    action: unknown,
    options: HandleOptions = {},
  ) {
    return this.#handle(agent, () => this.#client.chatsOf(owner), action, options);
  }

  /** A thread's workflow and a reader token for it. A thread that has not begun gets an empty chat. */
  async readerAccess(threadId: string, options: { ttlSeconds?: number } = {}): Promise<ReaderAccess> {
    return this.#client.readerAccess(await this.#client.ensure(threadId), options);
  }

  /** A token for all the chats of one owner, which `describe` sets. */
  ownerAccess(owner: string, options: OwnerAccessOptions = {}): Promise<OwnerAccess> {
    return this.#client.ownerAccess(owner, options);
  }

  /** Sets a thread's owner, title or metadata. A thread that has not begun gets an empty chat. */
  describe(threadId: string, description: ThreadDescription): Promise<void> {
    return this.#client.describe(threadId, description);
  }

  /** Stores a chat that you kept as an array of the format's messages. Called again, it adds only what is missing. */
  async importMessages(threadId: string, messages: readonly object[]): Promise<{ workflow: number }> {
    const body = { ...this.#services.settings, key: this.#client.keyOf(threadId), messages };
    return this.#client.http.request("POST", "/turns/import", { body });
  }

  /**
   * Call it before the process exits. It refuses new actions with 503, waits for the runs that are under way, and ends
   * those that are left as `lost`, with what they had said in their chats.
   */
  drain(options: DrainOptions = {}): Promise<void> {
    return this.#client.drain.drain(options);
  }

  #handle<Input>(
    agent: Agent<Input>,
    thread: () => Fields,
    action: unknown,
    options: HandleOptions,
  ): Promise<Accepted> {
    const { turns, drain } = this.#client;
    return this.#client.act(action, async () => {
      if (typeof agent !== "function") throw new TypeError("chatfold: the agent must be a function");
      if ([options.idleTimeoutMs, options.timeoutMs].some((ms) => ms !== undefined && !(ms > 0)))
        throw new TypeError("chatfold: idleTimeoutMs and timeoutMs must be numbers above 0");
      const request = {
        ...this.#services.settings,
        ...thread(),
        action: action ?? null,
        holder: crypto.randomUUID(),
      };
      const begun = await turns.begin(request, async () => ({}));
      if (!begun.plan) return this.#client.accepted(begun);
      const [relay, { input }] = [new Relay(begun, this.#services, options), begun.plan];
      const running = relay.run((signal) => agent(input as Input, { signal }));
      // A tool that has been approved shows as running before any event.
      if (fieldsOf(action).type === "answer") relay.drafts.resend();
      return this.#client.accepted(
        begun,
        drain.track(running, () => relay.cutOff()),
      );
    });
  }
}
