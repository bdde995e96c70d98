import { useMemo, useSyncExternalStore } from "react";
import {
  type ActionTarget,
  Chat,
  type ChatOptions,
  type ChatState,
  Conversation,
  type ConversationState,
  type TokenSource,
} from "../client/index.ts";
import { currentToken, HookStore, tokenKey, useLatest } from "./hook-store.ts";

export interface UseChatOptions extends Omit<ChatOptions, "workflow" | "token"> {
  /** Nothing is opened while this or the token is missing. */
  workflow: number | string | null | undefined;
  token: TokenSource | null | undefined;
  /** Where actions go. */
  action?: ActionTarget;
}

type State = ChatState & ConversationState;

/** A chat's state, with the messages of the attempt on show. Its functions stay the same for one chat. */
export type UsedChat = State &
  Pick<
    Conversation,
    | "send"
    | "retry"
    | "edit"
    | "resume"
    | "answer"
    | "rate"
    | "stop"
    | "forkAt"
    | "showAttempt"
    | "showLatest"
  > &
  Pick<Chat, "attachment">;

const INITIAL: State = {
  messages: [],
  drafts: [],
  run: null,
  status: undefined,
  leaf: null,
  forks: [],
  source: "none",
  incomplete: false,
  channelValues: {},
  feedback: [],
  cursor: null,
  epoch: 0,
  fold: "server",
  connection: "connecting",
  error: null,
  stats: { bytesReceived: 0, historyBytes: 0, rewinds: 0, resets: 0 },
};

function open(options: ChatOptions) {
  const chat = new Chat(options);
  const conversation = new Conversation(chat);
  return {
    chat,
    conversation,
    renewsToken: typeof options.token === "function",
    read: (): State => ({ ...chat.state, ...conversation.state }),
    subscribe(listener: () => void) {
      chat.subscribe(listener);
      conversation.subscribe(listener);
    },
    close: () => chat.close(),
  };
}

/** Follows a chat while the component is mounted. */
export function useChat(options: UseChatOptions): UsedChat {
  const latest = useLatest(options);
  const { url, workflow, token, channels, persist, fold } = options;
  const key = JSON.stringify([url, String(workflow), tokenKey(token), channels, persist, fold]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` stands for the options that `latest` holds
  const [store, actions] = useMemo(() => {
    const store = new HookStore(INITIAL, () => {
      const { workflow, token } = latest.current;
      return workflow && token
        ? open({ ...latest.current, workflow, token: currentToken(latest) })
        : undefined;
    });
    const post = (action: (conversation: Conversation) => Promise<string>) =>
      store.act(({ conversation }) => {
        conversation.action = latest.current.action;
        return action(conversation);
      });
    const actions: Omit<UsedChat, keyof State | "forkAt"> = {
      send: (text, attachments) => post((each) => each.send(text, attachments)),
      retry: (message) => post((each) => each.retry(message)),
      edit: (message, text) => post((each) => each.edit(message, text)),
      resume: (run) => post((each) => each.resume(run)),
      answer: (run, answers) => post((each) => each.answer(run, answers)),
      rate: (message, score, comment) => post((each) => each.rate(message, score, comment)),
      stop: () => post((each) => each.stop()),
      showAttempt: (leaf) => store.act(({ conversation }) => conversation.showAttempt(leaf)),
      showLatest: () => store.opened?.conversation.showLatest(),
      attachment: (id) => store.act(({ chat }) => chat.attachment(id)),
    };
    return [
      store,
      { ...actions, forkAt: (position: number) => store.opened?.conversation.forkAt(position) },
    ] as const;
  }, [key]);

  const state = useSyncExternalStore(store.subscribe, store.snapshot, store.serverSnapshot);
  return useMemo(() => ({ ...state, ...actions }), [state, actions]);
}
