export type { Accepted, OwnerAccess, ReaderAccess, ThreadDescription } from "../agent/client.ts";
export type { DrainOptions } from "../agent/drain.ts";
export type { Entry } from "../agent/entry.ts";
export { ChatfoldError } from "../agent/error.ts";
export type { ImportOptions, ImportProgress } from "./import.ts";
export type { HandleOptions } from "./run/handler.ts";
export type { RunOptions } from "./run/runs.ts";
export { ChatfoldSaver, type ChatfoldSaverOptions } from "./saver.ts";
