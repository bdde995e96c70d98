// The text that a row shows once all of it is open, worked out without drawing it.
import type { Token } from "markdown-it";
import type { Message } from "../../client/index.ts";
import { attachmentName } from "../attachment-view.ts";
import {
  callOfMessage,
  callOfPart,
  customView,
  listedFields,
  type Section,
  type ShownCall,
} from "../call.ts";
import { ALL_CONTEXT, contextLabels, MAX_CHIPS } from "../context-view.ts";
import { isCutOff, kindOf, type Part, partsOf } from "../entry.ts";
import type { TranscriptHost } from "../host.ts";
import { isDisplayed, typesetter } from "../markdown/elements.ts";
import { parse } from "../markdown/parser.ts";
import { BLOCK_END, plainText } from "../markdown/plain.ts";
import { parseUnfinished } from "../markdown/prose.ts";
import { addSources } from "../markdown/sources.ts";
import { piecesOf } from "../markdown/typed.ts";
import { textOf, withoutTerminalCodes } from "../values.ts";
import type { Words } from "../words.ts";
import { shownText } from "./marks.ts";

/** Parsing more would stall the page, so longer Markdown is searched as it was written. */
const MAX_PARSED_LENGTH = 200_000;

export interface Passage {
  /** Its element's `data-passage`. */
  readonly name: string;
  readonly text: string;
  /** The toggle that it is behind. */
  readonly toggle?: string;
}

/** Thrown for a formula, whose text is known only once the typesetter has loaded or failed to. */
export const NEEDS_TYPESETTER = new Error("the typesetter has not loaded");

function ofFormula(token: Token): string {
  if (!typesetter.module && !typesetter.failed) throw NEEDS_TYPESETTER;
  const math = typesetter.module?.toMathML(token.content, { displayMode: isDisplayed(token) });
  return math ? shownText(math).text : token.content.trim();
}

function ofMarkdown(text: string, message: Message, words: Words, citations?: unknown): string {
  if (text.length > MAX_PARSED_LENGTH) return text;
  const tokens = isCutOff(message) ? parseUnfinished(text) : parse(text);
  addSources(tokens, { shown: text, whole: text }, citations, words);
  return plainText(tokens, words, ofFormula);
}

function ofTyped(text: string): string {
  return piecesOf(text)
    .map((piece) => (piece.kind === "block" ? BLOCK_END + piece.text + BLOCK_END : piece.text))
    .join("");
}

function ofSection(key: string, { title, value, parts }: Section, words: Words): Passage[] {
  const name = `${key} ${title}`;
  const output = (suffix: string, text: unknown) => ({
    name: name + suffix,
    text: withoutTerminalCodes(textOf(text)),
  });
  if (parts) {
    return parts.map((part) =>
      part.type === "attachment"
        ? { name: part.key, text: attachmentName(part, words) }
        : output(` ${part.key}`, part.text),
    );
  }
  const listed = listedFields(value)?.flatMap(([field, text], at) => [
    output(` ${at} name`, field),
    output(` ${at}`, text),
  ]);
  return listed ?? [output("", value)];
}

function ofCall(key: string, { name, line, repeatsLine, sections }: ShownCall, words: Words): Passage[] {
  return [
    { name: `${key} line`, text: repeatsLine ? "" : line },
    { name: `${key} name`, text: name },
    ...sections
      .flatMap((section) => ofSection(key, section, words))
      .map((passage) => ({ ...passage, toggle: key })),
  ];
}

function ofPart(part: Part, message: Message, words: Words): Passage[] {
  const name = part.key;
  const text = withoutTerminalCodes(textOf(part.text));
  switch (part.type) {
    case "text":
      return [
        {
          name,
          text: kindOf(message) === "user" ? ofTyped(text) : ofMarkdown(text, message, words, part.citations),
        },
      ];
    case "json":
      return [{ name, text }];
    case "reasoning":
      return [{ name, text: ofMarkdown(text, message, words), toggle: name }];
    case "refusal":
      return [{ name, text: ofMarkdown(text, message, words) }];
    case "server_tool":
    case "tool_call":
      return ofCall(name, callOfPart(part), words);
    case "attachment":
      return [{ name, text: attachmentName(part, words) }];
    default:
      return [];
  }
}

/** In the order in which they are shown. */
export function passagesOf(message: Message, openCalls: readonly Part[], host: TranscriptHost): Passage[] {
  const words = host.words();
  const kind = kindOf(message);
  if (kind === "tool") {
    const custom = customView(message, host.toolViews());
    if (custom === undefined) return ofCall("call", callOfMessage(message), words);
    return [{ name: "custom", text: typeof custom === "string" ? custom : shownText(custom).text }];
  }
  const parts = [...partsOf(message), ...openCalls].flatMap((part) => ofPart(part, message, words));
  if (kind === "request") {
    const { name, sections } = callOfMessage(message);
    return [
      { name: "call name", text: name },
      ...parts,
      ...sections.flatMap((section) => ofSection("call", section, words)),
    ];
  }
  if (kind === "workflow_end" || kind === "notice") return parts;
  const context = contextLabels(message, words).map((text, at) => ({
    name: `context ${at}`,
    text,
    toggle: at < MAX_CHIPS ? undefined : ALL_CONTEXT,
  }));
  return kind === "user" ? [...context, ...parts] : [...parts, ...context];
}
