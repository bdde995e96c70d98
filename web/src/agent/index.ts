export {
  type Agent,
  type AgentContext,
  type AgentInput,
  Chatfold,
  type ChatfoldOptions,
  type HandleOptions,
} from "./chatfold.ts";
export type { Accepted, Outcome, OwnerAccess, ReaderAccess, ThreadDescription } from "./client.ts";
export type { DrainOptions } from "./drain.ts";
export type { Entry } from "./entry.ts";
export { ChatfoldError } from "./error.ts";
export type { AgentReply } from "./events.ts";
