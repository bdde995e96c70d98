import type { TranscriptHost } from "./host.ts";
import type { Words } from "./words.ts";

/** A yes or no that outlives its row's elements, which come and go with scrolling. */
export interface Toggle {
  readonly on: boolean;
  /** `anchor` stays where it is on the screen. The default is the row's top. */
  set(on: boolean, anchor?: Element): void;
}

/** The name of the toggle that shows a row's long texts whole. */
export const WHOLE = "whole";

/** What the views inside a row need to know besides its message. */
export interface RowContext {
  readonly host: TranscriptHost;
  readonly words: Words;
  readonly isDraft: boolean;
  /** Whether readers watch or watched the message arrive, so that cutting it short would take text from them. */
  readonly isStreamed: boolean;
  /** Whether the message ended before its writer had finished. */
  readonly isCutOff: boolean;
  toggle(name: string): Toggle;
  redraw(): void;
}
