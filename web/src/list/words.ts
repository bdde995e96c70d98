const WORDS = {
  chats: "Chats",
  search: "Search chats",
  create: "New chat",
  untitled: (id: number) => `Chat ${id}`,
  noPreview: "No messages yet",
  now: "now",
  working: "Working",
  waiting: "Waiting for an answer",
  failed: "Failed",

  rename: "Rename",
  renameChat: (title: string) => `Rename ${title}`,
  titleField: "Title",
  delete: "Delete",
  deleteChat: (title: string) => `Delete ${title}`,
  confirmDelete: (title: string) => `Delete “${title}” for good?`,
  cancel: "Cancel",
  actionFailed: "That didn't work. Try again.",

  loading: "Loading…",
  more: "Show older chats",
  empty: "No chats yet",
  noMatches: "No chats match",
  offline: "Offline, reconnecting",
  refused: "These chats can't be shown. Try signing in again.",
};

/** Every word of the list's own. A phrase that holds a value is a function. */
export type ListWords = Readonly<typeof WORDS>;

/** The English words, with the embedder's in their place. */
export function listWordsWith(replacements: Partial<ListWords> | null | undefined): ListWords {
  const given = Object.entries(replacements ?? {}).filter(([, word]) => word != null);
  return { ...WORDS, ...Object.fromEntries(given) };
}
