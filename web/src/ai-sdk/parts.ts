// What both ways of making the AI SDK's messages have in common.
import type { Fields } from "../panel/values.ts";

/** A UIMessage as it is put together. Its parts are replaced and never changed, so unchanged ones stay the same. */
export interface Built {
  id: string;
  role: "user" | "assistant";
  metadata?: unknown;
  /** May have gaps, where readers may not see a part. */
  parts: Fields[];
}

/** Values that are not there at once. The message is made again when they are. */
export interface LateValues {
  /** The part with its attachment's bytes as `url`. */
  withBytes(part: Fields, attachment: string): Fields;
  /** As much as can be read of a call's arguments so far. */
  input(call: string, start: string): unknown;
}
