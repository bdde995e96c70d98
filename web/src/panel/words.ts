import { PANEL_WORDS } from "./panel-words.ts";

/** What the panel says in and about the messages. */
const MESSAGE_WORDS = {
  history: "Chat history",
  messages: "Messages",
  today: "Today",
  yesterday: "Yesterday",

  user: "User",
  agent: "Agent",
  toolCall: "Tool call",
  approvalRequest: "Approval request",
  approvalResult: "Result of the approval request",
  workflowEnd: "End of the workflow",
  workflowEnded: "The workflow ended",
  notice: "Notice",
  otherMessage: "Message",

  completed: "Completed",
  failed: "Failed",
  stopped: "Stopped",
  rejected: "Declined",
  cancelled: "Cancelled",
  pending: "Pending",
  waiting: "Waiting",
  noResult: "No result",
  running: "Running",
  truncated: "Cut off at the length limit",
  outcomeUnknown: "Outcome unknown",

  noContent: "No content",
  reasoning: "Reasoning",
  thinking: "Thinking",
  refusal: "Refused",
  source: "Source",
  notShown: (kind: string) => `Content that can't be shown: ${kind}`,
  showAll: (length: number) => `Show all ${length.toLocaleString()} characters`,
  showLess: "Show less",
  image: "Image",
  plainText: "text",
  taskDone: "Done",
  taskOpen: "To do",

  context: "Context",
  moreContext: (count: number) => `${count} more`,
  attachment: "Attachment",
  attachmentFailed: "Couldn't load. Try again",
  download: "Download",
  close: "Close",

  summary: "Summary",
  details: "Details",
  arguments: "Arguments",
  response: "Response",

  copyMessage: "Copy message",
  copyCode: "Copy code",
  copySection: (title: string) => `Copy ${title.toLowerCase()}`,
  copied: "Copied",
  copyRefused: "The browser refused to copy",

  retry: "Retry",
  regenerate: "Regenerate",
  edit: "Edit",
  editField: "Edit the message",
  editSend: "Send",
  editCancel: "Cancel",
  goodAnswer: "Good answer",
  badAnswer: "Bad answer",
  comment: "Comment",
  commentField: "Your comment",
  commentSave: "Save",
  attempt: (number: number, count: number) => `Attempt ${number} of ${count}`,
  previousAttempt: "Previous attempt",
  nextAttempt: "Next attempt",

  searchField: "Search this chat",
  match: (number: number, count: number) => `${number} of ${count}`,
  noMatches: "No matches",
  earlierMatch: "Earlier match",
  laterMatch: "Later match",
  closeSearch: "Close search",
};

/** Every word of the panel's own. A phrase that holds a value is a function. */
export type Words = Readonly<typeof MESSAGE_WORDS & typeof PANEL_WORDS>;

/** The English words, with the embedder's in their place. */
export function wordsWith(replacements: Partial<Words> | null | undefined): Words {
  const given = Object.entries(replacements ?? {}).filter(([, word]) => word != null);
  return { ...MESSAGE_WORDS, ...PANEL_WORDS, ...Object.fromEntries(given) };
}
