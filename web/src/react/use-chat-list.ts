import { useMemo, useSyncExternalStore } from "react";
import { ChatList, type ListOptions, type ListState, type TokenSource } from "../client/index.ts";
import { EMPTY_LIST } from "../client/list-state.ts";
import { currentToken, HookStore, tokenKey, useLatest } from "./hook-store.ts";

export interface UseChatListOptions extends Omit<ListOptions, "token"> {
  /** Nothing is opened while it is missing. */
  token: TokenSource | null | undefined;
}

/** A list's state. Its functions stay the same for one list. */
export type UsedChatList = ListState &
  Pick<
    ChatList,
    "more" | "create" | "rename" | "pin" | "archive" | "showArchived" | "share" | "unshare" | "delete"
  > & {
    setSearch: ChatList["search"];
  };

/** Follows a user's chats while the component is mounted. */
export function useChatList(options: UseChatListOptions): UsedChatList {
  const latest = useLatest(options);
  const { url, token, owner, persist } = options;
  const key = JSON.stringify([url, tokenKey(token), owner, persist]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` stands for the options that `latest` holds
  const [store, actions] = useMemo(() => {
    const store = new HookStore(EMPTY_LIST, () => {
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
      setSearch: (text) => store.opened?.list.search(text),
      more: () => store.opened?.list.more(),
      create: () => store.act(({ list }) => list.create()),
      rename: (workflow, title) => store.act(({ list }) => list.rename(workflow, title)),
      pin: (workflow, pinned) => store.act(({ list }) => list.pin(workflow, pinned)),
      archive: (workflow, archived) => store.act(({ list }) => list.archive(workflow, archived)),
      showArchived: (shows) => store.opened?.list.showArchived(shows),
      share: (workflow) => store.act(({ list }) => list.share(workflow)),
      unshare: (workflow, share) => store.act(({ list }) => list.unshare(workflow, share)),
      delete: (workflow) => store.act(({ list }) => list.delete(workflow)),
    };
    return [store, actions] as const;
  }, [key]);

  const state = useSyncExternalStore(store.subscribe, store.snapshot, store.serverSnapshot);
  return useMemo(() => ({ ...state, ...actions }), [state, actions]);
}
