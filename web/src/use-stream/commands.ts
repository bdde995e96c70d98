// Reads what `useStream` sends, as chatfold's actions.
import { type BaseMessageLike, coerceMessageLikeToMessage } from "@langchain/core/messages";
import type { Attachment } from "../client/index.ts";
import { type Fields, fieldsOf, stringOf } from "../panel/values.ts";
import { attachmentAt } from "../react/acting.ts";

export const listOf = (value: unknown): unknown[] => (value == null ? [] : [value].flat());

/** LangChain's standard blocks, its older ones, and OpenAI's `image_url`. */
function attachmentOf(block: Fields): Promise<Attachment> {
  const { filename, name } = fieldsOf(block.metadata);
  const mimeType = stringOf(block.mimeType ?? block.mime_type);
  const data = stringOf(block.data ?? block.base64);
  const url = stringOf(block.url ?? fieldsOf(block.image_url).url ?? block.image_url);
  if (!data && !url) throw new Error(`A block of the type ${block.type} needs its data in Base64, or a URL.`);
  return attachmentAt(data ? `data:;base64,${data}` : url, stringOf(filename ?? name), mimeType);
}

export async function userMessageOf(messages: unknown): Promise<{ text: string; attachments: Attachment[] }> {
  const all = listOf(messages).map((each) => coerceMessageLikeToMessage(each as BaseMessageLike));
  const [message] = all;
  if (all.length !== 1 || message?.type !== "human")
    throw new Error("chatfold keeps the history: submit one message, the user's new one.");
  const { content } = message;
  const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content.map(fieldsOf);
  return {
    text: blocks.flatMap(({ type, text }) => (type === "text" ? stringOf(text) : [])).join("\n\n"),
    attachments: await Promise.all(blocks.filter(({ type }) => type !== "text").map(attachmentOf)),
  };
}

/** LangChain's edit names the whole call, and chatfold's only its arguments. */
function answerOf(response: unknown): unknown {
  const { decisions } = fieldsOf(response);
  if (!Array.isArray(decisions)) return response;
  const ours = decisions.map(fieldsOf).map(({ editedAction, edited_action, ...decision }) => {
    const { args } = fieldsOf(editedAction ?? edited_action);
    return args ? { ...decision, args } : decision;
  });
  return { ...fieldsOf(response), decisions: ours };
}

export function answersOf(params: Fields): Fields {
  if (params.update != null || params.goto != null)
    throw new Error("A browser can answer an interrupt, but cannot send update or goto.");
  const responses = listOf(params.responses ?? params).map(fieldsOf);
  return Object.fromEntries(
    responses.map(({ interrupt_id, response }) => [interrupt_id, answerOf(response)]),
  );
}
