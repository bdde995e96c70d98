import { useMemo, useSyncExternalStore } from "react";
import { ChatList, type ListOptions, type ListState, type TokenSource } from "../client/index.ts";
import { EMPTY_LIST } from "../client/list-state.ts";
import { currentToken, identityOf, Live, useLatest } from "./live.ts";

export interface UseChatListOptions extends Omit<ListOptions, "token"> {
  /** Nothing is opened while it is missing. */
  token: TokenSource | null | undefined;
}

/** A list's state. Its functions stay the same for one list. */
export type UsedChatList = ListState &
  Pick<ChatList, "more" | "create" | "rename" | "delete"> & { setSearch: ChatList["search"] };

/** Follows a user's chats while the component is mounted. */
export function useChatList(options: UseChatListOptions): UsedChatList {
  const latest = useLatest(options);
  const { url, token, owner, persist } = options;
  const identity = JSON.stringify([url, identityOf(token), owner, persist]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: `identity` stands for the options that `latest` holds
  const [live, actions] = useMemo(() => {
    const live = new Live(EMPTY_LIST, () => {
      if (!latest.current.token) return undefined;
      const list = new ChatList({
        ...latest.current,
        token: currentToken(latest),
        get action() {
          return latest.current.action;
        },
      });
      return {
        list,
        renewsToken: typeof latest.current.token === "function",
        read: () => list.state,
        subscribe: list.subscribe.bind(list),
        close: () => list.close(),
      };
    });
    const actions: Omit<UsedChatList, keyof ListState> = {
      setSearch: (text) => live.opened?.list.search(text),
      more: () => live.opened?.list.more(),
      create: () => live.act(({ list }) => list.create()),
      rename: (workflow, title) => live.act(({ list }) => list.rename(workflow, title)),
      delete: (workflow) => live.act(({ list }) => list.delete(workflow)),
    };
    return [live, actions] as const;
  }, [identity]);

  const state = useSyncExternalStore(live.subscribe, live.snapshot, live.serverSnapshot);
  return useMemo(() => ({ ...state, ...actions }), [state, actions]);
}
