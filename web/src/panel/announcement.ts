import type { Message } from "../client/index.ts";
import { kindOf, labelOf, outcomeOf } from "./entry.ts";
import { parse } from "./markdown/parser.ts";
import { BLOCK_END, plainText } from "./markdown/plain.ts";
import { contentText, oneLine, startOf, withoutTerminalCodes } from "./values.ts";
import type { Words } from "./words.ts";

/** The rest of a longer message is for the reader to go to. */
const MAX_LENGTH = 2000;

/** What a screen reader is told of a new message: its words, without their markup. */
export function announcementOf(message: Message, words: Words): string {
  const source = withoutTerminalCodes(startOf(contentText(message.content), 2 * MAX_LENGTH));
  const text =
    kindOf(message) === "agent" ? plainText(parse(source), words).replaceAll(BLOCK_END, " ") : source;
  const outcome = outcomeOf(message.status);
  const mark = outcome === "completed" ? "" : ` (${words[outcome]})`;
  return `${labelOf(message, words)}${mark}: ${oneLine(text, MAX_LENGTH)}`;
}
