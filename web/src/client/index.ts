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
