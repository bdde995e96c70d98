export { ChatfoldSaver, type ChatfoldSaverOptions, type ReaderAccess } from "./saver.ts";
