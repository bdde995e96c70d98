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
    | "more"
    | "create"
    | "rename"
    | "pin"
    | "archive"
    | "showArchived"
    | "followTitles"
    | "share"
    | "unshare"
    | "delete"
  > & {
    setSearch: ChatList["search"];
  };

/** Follows a user's chats while the component is mounted. */
export function useChatList(options: UseChatListOptions): UsedChatList {
  const latest = useLatest(options);
  const { url, token, owner, titlesOnly, persist } = options;
  const key = JSON.stringify([url, tokenKey(token), owner, titlesOnly, persist]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` stands for the options that `latest` holds
  const [store, actions] = useMemo(() => {
    // A child's effect may ask before the list opens, and a refused token has it open again.
    const asked = new Map<string, (list: ChatList) => void>();
    const ask = (name: string, request: (list: ChatList) => void) => {
      asked.set(name, request);
      if (store.opened) request(store.opened.list);
    };
    const store = new HookStore(EMPTY_LIST, () => {
      if (!latest.current.token) return undefined;
      const list = new ChatList({
        ...latest.current,
        token: currentToken(latest),
        get action() {
          return latest.current.action;
        },
      });
      for (const request of asked.values()) request(list);
      return {
        list,
        renewsToken: typeof latest.current.token === "function",
        read: () => list.state,
        subscribe: list.subscribe.bind(list),
        close: () => list.close(),
      };
    });
    const actions: Omit<UsedChatList, keyof ListState> = {
      setSearch: (text) => ask("search", (list) => list.search(text)),
      more: () => store.opened?.list.more(),
      create: () => store.act(({ list }) => list.create()),
      rename: (workflow, title) => store.act(({ list }) => list.rename(workflow, title)),
      pin: (workflow, pinned) => store.act(({ list }) => list.pin(workflow, pinned)),
      archive: (workflow, archived) => store.act(({ list }) => list.archive(workflow, archived)),
      showArchived: (shows) => ask("archived", (list) => list.showArchived(shows)),
      followTitles: (workflows) => ask("titles", (list) => list.followTitles(workflows)),
      share: (workflow) => store.act(({ list }) => list.share(workflow)),
      unshare: (workflow, share) => store.act(({ list }) => list.unshare(workflow, share)),
      delete: (workflow) => store.act(({ list }) => list.delete(workflow)),
    };
    return [store, actions] as const;
  }, [key]);

  const state = useSyncExternalStore(store.subscribe, store.snapshot, store.serverSnapshot);
  return useMemo(() => ({ ...state, ...actions }), [state, actions]);
}
