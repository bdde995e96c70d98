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
  pin: "Pin",
  unpin: "Unpin",
  pinned: "Pinned",
  archive: "Archive",
  unarchive: "Unarchive",
  archived: "Archived",
  /** Names one of those four buttons, or Share, for a screen reader. */
  commandFor: (command: string, title: string) => `${command} ${title}`,
  share: "Share",
  shared: "Shared",
  shareHint: "Anyone with the link can read this chat as it stands now.",
  link: "Link",
  copyLink: "Copy link",
  copied: "Copied",
  unshare: "Stop sharing",
  close: "Close",
  delete: "Delete",
  deleteChat: (title: string) => `Delete ${title}`,
  confirmDelete: (title: string) => `Delete “${title}” for good?`,
  cancel: "Cancel",
  actionFailed: "That didn't work. Try again.",

  loading: "Loading…",
  more: "Show older chats",
  empty: "No chats yet",
  showArchived: "Archived chats",
  noArchived: "No archived chats",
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
