// One call of a model, as a draft.
import { randomUUID } from "node:crypto";
import type { ChatModelStreamEvent } from "@langchain/core/language_models/event";
import { AIMessage, type AIMessageChunk, type BaseMessage } from "@langchain/core/messages";
import { parsePartialJson } from "@langchain/core/output_parsers";
import { contentBlocks } from "../transcript/blocks.ts";
import { type Fields, firstText, isFields } from "../transcript/fields.ts";
import { reasoningIn, textIn } from "../transcript/parts.ts";
import { ThinkSplitter } from "../transcript/think-tags.ts";
import { type DraftPart, type Drafts, textOf } from "./drafts.ts";

type Words = "text" | "reasoning";

export class Speech {
  readonly key = randomUUID();
  /** The step of the top-level graph in which it is spoken. */
  readonly step: number;
  /** Set when the model has finished. */
  message: BaseMessage | undefined;
  readonly #drafts: Drafts;
  readonly #showsReasoning: boolean;
  readonly #splitter = new ThinkSplitter();
  readonly #parts: DraftPart[] = [];
  readonly #calls = new Map<unknown, DraftPart>();
  /** The part that further words of its type go to. Anything else in between ends it. */
  #current: DraftPart | undefined;

  constructor(drafts: Drafts, step: number, options: { reasoning: boolean }) {
    this.#drafts = drafts;
    this.step = step;
    this.#showsReasoning = options.reasoning;
  }

  get text(): string {
    return this.#joined("text");
  }

  addToken(token: string): void {
    for (const { type, text } of this.#splitter.push(token)) this.#addWords(type, text);
  }

  addChunk({ content, additional_kwargs: extra, tool_call_chunks: calls }: AIMessageChunk): void {
    const reasoning = firstText(extra?.reasoning_content, extra?.reasoning);
    if (reasoning && typeof content === "string") this.#addWords("reasoning", reasoning);
    if (typeof content === "string") this.addToken(content);
    else for (const block of contentBlocks(content)) this.#addBlock(block);
    if (typeof extra?.refusal === "string") this.#addWords("text", extra.refusal);
    if (extra?.tool_outputs) this.#current = undefined;
    for (const call of calls ?? []) this.#addArguments(call.index ?? call.id, call, call.args ?? "");
  }

  /** Models report these instead of chunks under `streamEvents` of version 3. */
  addEvent(event: ChatModelStreamEvent): void {
    if (event.event === "content-block-start") {
      const block: Fields = event.content;
      if (String(block.type).startsWith("tool_call"))
        this.#addArguments(event.index, block, firstText(block.args) ?? "");
      else this.#addBlock(block);
    }
    if (event.event !== "content-block-delta") return;
    const { delta, index } = event;
    if (delta.type === "text-delta") this.addToken(delta.text);
    if (delta.type === "reasoning-delta") this.#addWords("reasoning", delta.reasoning);
    const call = this.#calls.get(index);
    if (call && delta.type === "tool-call-delta") this.#drafts.append(call, delta.args);
    if (call && delta.type === "block-delta" && typeof delta.fields.args === "string") {
      this.#drafts.append(call, delta.fields.args.slice(textOf(call).length));
    }
  }

  finish(message: BaseMessage | undefined): void {
    this.#flush();
    this.message = message;
  }

  /** What was said before a stop, as a message. Undefined if nothing was. */
  cutShort(): AIMessage | undefined {
    this.#flush();
    if (this.#parts.length === 0) return undefined;
    const calls = this.#parts
      .filter(({ head }) => head.type === "tool_call")
      .map((part) => {
        const args: unknown = parsePartialJson(textOf(part));
        return {
          type: "tool_call" as const,
          id: part.head.id ?? randomUUID(),
          name: part.head.name ?? "",
          args: isFields(args) ? args : {},
        };
      });
    // Providers refuse reasoning that lacks its signature, so it stays out of the content.
    const reasoning = this.#joined("reasoning");
    const response_metadata = {
      chatfold_status: "stopped",
      ...(reasoning && { chatfold_reasoning: reasoning }),
    };
    this.message = new AIMessage({ id: this.key, content: this.text, tool_calls: calls, response_metadata });
    return this.message as AIMessage;
  }

  /** Its words alone, for the chat of a run that failed. Its calls will never be made. */
  brokenOff(): AIMessage | undefined {
    const id = this.message?.id ?? this.key;
    const { content = "", response_metadata } = this.cutShort() ?? {};
    if (content === "" && this.#joined("reasoning") === "") return undefined;
    this.message = new AIMessage({ id, content, response_metadata });
    return this.message as AIMessage;
  }

  #flush(): void {
    for (const { type, text } of this.#splitter.end()) this.#addWords(type, text);
  }

  #joined(type: Words): string {
    const parts = this.#parts.filter((part) => part.head.type === type);
    return parts
      .map(textOf)
      .join(type === "text" ? "" : "\n\n")
      .replace(/\p{Surrogate}$/u, "");
  }

  #addBlock(block: Fields): void {
    const text = textIn(block);
    const reasoning = text === undefined ? reasoningIn(block) : undefined;
    if (text !== undefined) this.addToken(text);
    else if (reasoning !== undefined) this.#addWords("reasoning", reasoning);
    else this.#current = undefined;
  }

  #addWords(type: Words, words: string): void {
    if (words === "") return;
    if (this.#current?.head.type === type) {
      this.#drafts.append(this.#current, words);
      return;
    }
    this.#current = undefined;
    if (type === "reasoning" && !this.#showsReasoning) return;
    if (words.trim() === "") return;
    // A draft's content is its text parts joined, so each later passage brings its own blank line.
    const isLaterPassage = type === "text" && this.#parts.some((part) => part.head.type === "text");
    this.#current = this.#drafts.addPart(this.key, { type });
    this.#parts.push(this.#current);
    this.#drafts.append(this.#current, (isLaterPassage ? "\n\n" : "") + words.replace(/^\n+/, ""));
  }

  /** Arguments without a named call before them are those of a tool that the provider runs. */
  #addArguments(place: unknown, call: { name?: unknown; id?: unknown }, args: string): void {
    const name = firstText(call.name);
    let part = this.#calls.get(place);
    // Some providers give every call the same index.
    if (name && (!part || (call.id && call.id !== part.head.id))) {
      part = this.#drafts.addPart(this.key, { type: "tool_call", name, id: firstText(call.id) });
      this.#parts.push(part);
      this.#calls.set(place, part);
      this.#current = undefined;
    }
    if (part) this.#drafts.append(part, args);
  }
}
