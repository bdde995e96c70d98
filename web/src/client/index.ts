export { Chat } from "./chat.ts";
export { forget } from "./forget.ts";
export type {
  Branch,
  ChatError,
  ChatOptions,
  ChatState,
  ChatStats,
  Cursor,
  Message,
  TokenSource,
} from "./types.ts";
