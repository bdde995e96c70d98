export type { DrainOptions } from "../agent/drain.ts";
export type { Entry } from "../agent/entry.ts";
export { ChatfoldError } from "../agent/error.ts";
export type { ImportOptions, ImportProgress } from "./import.ts";
export type { Accepted, HandleOptions } from "./run/handler.ts";
export type { RunOptions } from "./run/runs.ts";
export {
  ChatfoldSaver,
  type ChatfoldSaverOptions,
  type OwnerAccess,
  type ReaderAccess,
  type ThreadDescription,
} from "./saver.ts";
