export { type Action, ActionError, type ActionTarget, type Attachment } from "./actions.ts";
export { Chat } from "./chat.ts";
export { Conversation, type ConversationState } from "./conversation.ts";
export { forget } from "./forget.ts";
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
  Fork,
  Interrupt,
  Message,
  Run,
  TokenSource,
} from "./types.ts";
