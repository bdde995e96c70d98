import { binary } from "./binary.mjs";

/** Builds once. The test workers inherit CHATFOLD_BIN. */
export function setup() {
  binary();
}
