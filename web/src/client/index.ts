export { type Action, ActionError, type ActionTarget, type Attachment } from "./actions.ts";
export { Chat } from "./chat.ts";
export { Conversation, type ConversationState } from "./conversation.ts";
export { feedbackOn } from "./feedback.ts";
export { forget } from "./forget.ts";
export { ChatList, type ListAction, type ListOptions, type Share } from "./list.ts";
export type { ChatTitle, ListedChat, ListState, SearchMatch } from "./list-state.ts";
export type {
  Attempts,
  Branch,
  ChatError,
  ChatOptions,
  ChatState,
  ChatStats,
  Cursor,
  Draft,
  DraftPart,
  Feedback,
  Fork,
  Interrupt,
  Message,
  Run,
  TokenSource,
  UnknownCall,
} from "./types.ts";
