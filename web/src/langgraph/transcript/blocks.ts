// A message's content as one list of blocks, with what providers keep beside the content put in its place.
// LangChain's own `contentBlocks` will not do: it drops blocks that it does not know, and differs in Python.
import type { BaseMessage } from "@langchain/core/messages";
import { attachedTextIn } from "./attachments.ts";
import { type Fields, fieldsOf, firstText, isFields, listOf } from "./fields.ts";

export function blocksOf(message: BaseMessage): Fields[] {
  const content = contentBlocks(message.content);
  if (message.type !== "ai") return content.map((block) => attachedTextIn(block, message) ?? block);
  const extra = fieldsOf(message.additional_kwargs);
  const metadata = fieldsOf(message.response_metadata);
  const blocks = openAiOutput(metadata, content) ?? [...unlisted(extra.tool_outputs, content), ...content];
  const has = (...types: string[]) => blocks.some((block) => types.includes(String(block.type)));

  const reasoning = extra.reasoning_content ?? extra.reasoning ?? metadata.chatfold_reasoning;
  if (reasoning && !has("reasoning", "thinking")) {
    blocks.unshift(
      isFields(reasoning) ? { ...reasoning, type: "reasoning" } : { type: "reasoning", reasoning },
    );
  }
  const audio = fieldsOf(extra.audio);
  if (audio.transcript) blocks.push({ type: "text", text: audio.transcript });
  if (audio.data) blocks.push({ type: "audio", data: audio.data, mime_type: "audio/wav" });
  blocks.push(...listOf(extra.images).filter(isFields));
  const refusal = refusalOf({ ...extra, ...metadata });
  if (refusal !== undefined && !has("refusal")) blocks.push({ type: "refusal", refusal });
  return blocks;
}

export function contentBlocks(content: unknown): Fields[] {
  const items = Array.isArray(content) ? content : [content];
  return items.flatMap((item): Fields[] => {
    if (item == null) return [];
    if (typeof item === "string") return [{ type: "text", text: item }];
    if (isFields(item) && item.type === "non_standard") return contentBlocks(item.value);
    if (isFields(item) && typeof item.type === "string") return [item];
    return [{ type: "text", text: firstText(fieldsOf(item).text) ?? JSON.stringify(item) }];
  });
}

/**
 * OpenAI's own list of items, which alone has tools and passages in their order. It is not used if the
 * content says something else, as it does once a guardrail has rewritten it.
 */
function openAiOutput(metadata: Fields, content: Fields[]): Fields[] | undefined {
  if (!Array.isArray(metadata.output) || metadata.output.length === 0) return undefined;
  const output = metadata.output
    .filter(isFields)
    .flatMap((item) => (item.type === "message" ? contentBlocks(item.content) : [item]));
  return textIn(output) === textIn(content) ? output : undefined;
}

function textIn(blocks: Fields[]): string {
  return blocks
    .map((block) => (block.type === "text" || block.type === "output_text" ? block.text : ""))
    .join("");
}

function unlisted(items: unknown, content: Fields[]): Fields[] {
  const ids = new Set(content.map((block) => block.id));
  return listOf(items)
    .filter(isFields)
    .filter((item) => item.id === undefined || !ids.has(item.id));
}

/** Empty for a refusal without words. */
function refusalOf(fields: Fields): string | undefined {
  const refused = fields.stop_reason === "refusal" || fields.finish_reason === "content_filter";
  return (
    firstText(fields.refusal) ??
    (refused ? (firstText(fieldsOf(fields.stop_details).explanation) ?? "") : undefined)
  );
}
