export { ChatfoldError } from "./error.ts";
export type { ImportOptions, ImportProgress } from "./import.ts";
export {
  ChatfoldSaver,
  type ChatfoldSaverOptions,
  type OwnerAccess,
  type ReaderAccess,
  type ThreadDescription,
} from "./saver.ts";
