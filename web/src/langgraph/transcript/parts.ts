// Turns a message's blocks into the parts that the panel draws, and into plain text.
import type { BaseMessage } from "@langchain/core/messages";
import { attachedIn } from "./attachments.ts";
import { blocksOf, contentBlocks } from "./blocks.ts";
import { citedIn, codePoints } from "./citations.ts";
import type { Attachment, Citation, Part, ServerToolPart, TextPart } from "./entry.ts";
import { type Fields, fieldsOf, firstText, listOf } from "./fields.ts";
import { type ServerTool, serverToolIn } from "./server-tools.ts";
import { splitThinking } from "./think-tags.ts";

export interface Body {
  parts: Part[];
  text: string;
  /** The bytes that the parts name, by id. */
  attachments: Map<string, Attachment>;
}

const TEXT_TYPES = new Set(["text", "output_text", "input_text", "text_delta"]);
const REASONING_TYPES = new Set(["reasoning", "thinking", "reasoning_content", "redacted_thinking"]);
/** Calls that the message also lists in `tool_calls`, and blocks that are meant for the provider alone. */
const SILENT_TYPES = new Set([
  "tool_use",
  "tool_call",
  "tool_call_chunk",
  "invalid_tool_call",
  "function_call",
  "functionCall",
  "custom_tool_call",
  "computer_call",
  "input_json_delta",
  "cache_point",
  "compaction",
  "mcp_list_tools",
]);
const WORDLESS_REFUSAL = "The model declined to answer.";

export function bodyOf(message: BaseMessage, options: { reasoning: boolean }): Body {
  const reader = new BlockReader(message);
  for (const block of blocksOf(message)) reader.read(block);
  const all = message.type === "ai" ? reader.parts.flatMap(withoutThinkTags) : reader.parts;
  const parts = all.filter((part) => !isBlank(part) && (options.reasoning || part.type !== "reasoning"));
  return { parts, text: plainText(parts, reader.marks), attachments: reader.attachments };
}

/** A block's words, if it is text. */
export function textIn(block: Fields): string | undefined {
  const isText = TEXT_TYPES.has(String(block.type)) && block.thought !== true;
  return isText ? (firstText(block.text) ?? "") : undefined;
}

/** A block's words, if it is reasoning. They are empty where the provider keeps them to itself. */
export function reasoningIn(block: Fields): string | undefined {
  if (!REASONING_TYPES.has(String(block.type)) && block.thought !== true) return undefined;
  const nested = fieldsOf(block.reasoningText ?? block.reasoning_content);
  const paragraphs = [...listOf(block.summary), ...listOf(block.content), ...listOf(block.thinking)];
  const words = firstText(block.reasoning, block.thinking, block.text, block.reasoningText, nested.text);
  return words ?? paragraphs.flatMap((paragraph) => firstText(fieldsOf(paragraph).text) ?? []).join("\n\n");
}

class BlockReader {
  readonly parts: Part[] = [];
  readonly attachments = new Map<string, Attachment>();
  /** The word that stands for each attachment in plain text. */
  readonly marks = new Map<Part, string>();
  readonly #serverTools = new Map<string, ServerToolPart>();
  /** A streamed message whose blocks have no index has one block for each token. */
  readonly #streamed: boolean;
  /** The last block, if it was text. */
  #passage: { part: TextPart; length: number; isFragment: boolean } | undefined;

  constructor(message: BaseMessage) {
    this.#streamed = message.type === "ai" && "concat" in message;
  }

  read(block: Fields): void {
    const text = textIn(block) ?? firstText(fieldsOf(block.resource).text);
    const wrapped = wrappedBlocks(block);
    if (text !== undefined) {
      this.#addText(block, text);
    } else if (wrapped) {
      for (const inner of wrapped) this.read(inner);
    } else {
      this.#passage = undefined;
      this.#addOther(block);
    }
  }

  #addText(block: Fields, text: string): void {
    const cited = citedIn(block, text);
    const isToken = this.#streamed && block.type === "text" && block.index === undefined;
    const isFragment = cited.isFragment || isToken;
    let passage = this.#passage;
    if (!passage || !(passage.isFragment || isFragment)) {
      passage = { part: { type: "text", text: "" }, length: 0, isFragment };
      this.parts.push(passage.part);
    }
    const { part, length } = passage;
    part.text += text;
    for (const citation of cited.citations) {
      part.citations ??= [];
      part.citations.push(shifted(citation, length));
    }
    this.#passage = { part, length: length + codePoints(text), isFragment };
  }

  #addOther(block: Fields): void {
    const type = String(block.type);
    if (SILENT_TYPES.has(type)) return;
    const reasoning = reasoningIn(block);
    const attached = attachedIn(block);
    const serverTool = serverToolIn(block);
    if (reasoning !== undefined) {
      this.parts.push({ type: "reasoning", text: reasoning });
    } else if (type === "refusal") {
      this.parts.push({ type, text: firstText(block.refusal, block.text) ?? WORDLESS_REFUSAL });
    } else if (attached) {
      const { part, kind, content } = attached;
      this.parts.push(part);
      this.marks.set(part, kind);
      if (part.attachment && content) this.attachments.set(part.attachment, content);
    } else if (serverTool) {
      this.#addServerTool(serverTool);
      if (type === "image_generation_call" && block.result) {
        this.read({ type: "image", data: block.result, format: block.output_format ?? "png" });
      }
    } else {
      this.parts.push({ type: "unknown", name: type });
    }
  }

  #addServerTool({ id, part }: ServerTool): void {
    const call = id === undefined ? undefined : this.#serverTools.get(id);
    if (call && part.args === undefined) {
      call.result = [call.result, part.result].filter(Boolean).join("\n") || undefined;
      call.status = part.status;
      return;
    }
    this.parts.push(part);
    if (id !== undefined) this.#serverTools.set(id, part);
  }
}

/** The content of a block that only wraps text or other blocks. */
function wrappedBlocks(block: Fields): Fields[] | undefined {
  switch (block.type) {
    case "tool_result":
      return contentBlocks(block.content);
    case "json":
      return [{ type: "text", text: JSON.stringify(block.json) }];
    case "guard_content":
      return contentBlocks(block.text ?? fieldsOf(block.guardContent).text);
    case "search_result":
      return contentBlocks(block.content).map((one) => ({
        ...one,
        annotations: [{ url: block.source, title: block.title }],
      }));
    case "citations_content": {
      const { content, citations } = fieldsOf(block.citationsContent);
      const text = contentBlocks(content).map(textIn).join("");
      return [
        {
          type: "text",
          text,
          citations: listOf(citations).map((one) => ({ ...fieldsOf(one), cited_text: text })),
        },
      ];
    }
    default:
      return undefined;
  }
}

function shifted({ start = 0, end = 0, ...source }: Citation, by: number): Citation {
  return { ...source, start: start + by, end: end + by };
}

function withoutThinkTags(part: Part): Part[] {
  if (part.type !== "text") return [part];
  const pieces: Part[] = splitThinking(part.text);
  const last = pieces.findLast((piece) => piece.type === "text");
  if (last?.text === part.text) return [part];
  // The offsets counted the tags too, so the sources now stand for the whole answer.
  if (last) last.citations = part.citations?.map(({ url, title }) => ({ url, title }));
  return pieces;
}

function isBlank(part: Part): boolean {
  return "text" in part && part.text.trim() === "" && !("citations" in part && part.citations);
}

/** Passages are a blank line apart, and a mark such as `[image]` has a line of its own. */
function plainText(parts: Part[], marks: ReadonlyMap<Part, string>): string {
  let text = "";
  let afterMark = false;
  for (const part of parts) {
    const mark = part.type === "unknown" ? part.name : marks.get(part);
    const words = part.type === "text" || part.type === "refusal" ? part.text : mark && `[${mark}]`;
    if (!words) continue;
    if (text) text += mark || afterMark ? "\n" : "\n\n";
    text += words;
    afterMark = mark !== undefined;
  }
  return text;
}
