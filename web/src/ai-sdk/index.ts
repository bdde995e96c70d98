"use client";

import type { UseChatHelpers } from "@ai-sdk/react";
import type { UIMessage } from "ai";
import { useMemo, useSyncExternalStore } from "react";
import { currentToken, HookStore, tokenKey, useLatest } from "../react/hook-store.ts";
import { type Rated, UNRATED } from "../react/ratings.ts";
import type { UseChatOptions } from "../react/use-chat.ts";
import { type Settings, type Shown, UIChat } from "./chat.ts";

export interface UseChatfoldOptions<Message extends UIMessage = UIMessage>
  extends Omit<UseChatOptions, "channels">,
    Settings<Message> {}

const INITIAL: Shown = {
  messages: [],
  status: "ready",
  failure: undefined,
  feedback: UNRATED,
  error: null,
  source: "none",
};

type Actions = Omit<UseChatHelpers<UIMessage>, "id" | "messages" | "status" | "error"> & Pick<Rated, "rate">;

function actionsOf(store: HookStore<Shown, UIChat>): Actions {
  const addToolOutput: Actions["addToolOutput"] = (given) => {
    const { toolCallId, state = "output-available", output, errorText, options } = given;
    const fields = state === "output-error" ? { state, errorText } : { state, output };
    return store.act((chat) => chat.give(toolCallId, fields, options));
  };
  return {
    sendMessage: (message, options) => store.act((chat) => chat.send(message, options)),
    regenerate: (options) => store.act((chat) => chat.regenerate(options)),
    stop: async () => store.opened?.stop(),
    addToolOutput,
    addToolResult: addToolOutput,
    addToolApprovalResponse: ({ options, ...approval }) =>
      store.act((chat) => chat.give(approval.id, { state: "approval-responded", approval }, options)),
    rate: (messageId, score, comment) => store.act((chat) => chat.rate(messageId, score, comment)),
    clearError: () => store.opened?.clearError(),
    // A run that is under way always shows.
    resumeStream: async () => {},
    setMessages() {
      throw new Error("chatfold keeps the history: change it with sendMessage({messageId}) or regenerate()");
    },
  };
}

/** In place of the AI SDK's `useChat`. It follows a chat of any format while the component is mounted. */
export function useChatfold<Message extends UIMessage = UIMessage>(
  options: UseChatfoldOptions<Message>,
): UseChatHelpers<Message> & Rated {
  const latest = useLatest(options as unknown as UseChatfoldOptions);
  const { url, workflow, token, persist, fold } = options;
  const key = JSON.stringify([url, String(workflow), tokenKey(token), persist, fold]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` stands for the options that `latest` holds
  const [store, actions] = useMemo(() => {
    const store = new HookStore(INITIAL, () => {
      const { workflow, token } = latest.current;
      if (!workflow || !token) return undefined;
      return new UIChat({ ...latest.current, workflow, token: currentToken(latest) }, () => latest.current);
    });
    return [store, actionsOf(store)] as const;
  }, [key]);

  const shown = useSyncExternalStore(store.subscribe, store.snapshot, store.serverSnapshot);
  return useMemo(() => {
    const { messages, status, failure: error, feedback } = shown;
    const helpers: UseChatHelpers<UIMessage> & Rated = {
      id: String(workflow ?? ""),
      messages,
      status,
      error,
      feedback,
      ...actions,
    };
    return helpers as unknown as UseChatHelpers<Message> & Rated;
  }, [workflow, shown, actions]);
}
