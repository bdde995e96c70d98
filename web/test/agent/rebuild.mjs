// The AI SDK's messages, from nothing but what a reader gets. It follows the comments of the server's package aisdk.
import { parsePartialJson } from "ai";

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

function merged(base, more) {
  if (!isObject(base) || !isObject(more)) return more;
  return {
    ...base,
    ...Object.fromEntries(Object.entries(more).map(([name, value]) => [name, merged(base[name], value)])),
  };
}

async function partOf({ at, from = {}, ...part }, entry, entries, addressOf) {
  const shown = entry.chatfold.parts?.[from.part];
  if (part.type === "file") part.url ??= await addressOf(shown);
  else if ("part" in from) part.text = shown?.text ?? entry.content;
  if ("call" in from) part.input = entry.tool_info.tool_calls[from.call].args;
  if (from.result) {
    const { tool_response } = entries.find(({ message_id }) => message_id === from.result).tool_info;
    part.output = from.json ? JSON.parse(tool_response) : tool_response;
  }
  return part;
}

/** `addressOf` gives the data: URL of an attachment. */
export async function rebuild({ entries, drafts }, addressOf) {
  const messages = [];
  for (const entry of entries.filter(({ chatfold }) => chatfold?.native)) {
    const { position, parts, ...own } = entry.chatfold.native;
    messages[position] ??= { ...own, role: entry.message_type === "user" ? "user" : "assistant", parts: [] };
    for (const part of parts)
      messages[position].parts[part.at] = await partOf(part, entry, entries, addressOf);
  }
  let answer = messages.at(-1);
  for (const { native = "", parts } of drafts) {
    for (const line of native.split("\n").slice(0, -1)) {
      const { position, id, metadata, at, set, unset = [], part } = JSON.parse(line);
      if (position !== undefined) answer = messages[position] ??= { role: "assistant", parts: [] };
      if (id !== undefined) answer.id = id;
      if (metadata !== undefined) answer.metadata = merged(answer.metadata, metadata);
      if (at === undefined) continue;
      const changed = { ...answer.parts[at] };
      for (const name of unset) delete changed[name];
      answer.parts[at] = Object.assign(changed, set);
      const { type, text } = parts[part] ?? {};
      if (type === "text" || type === "reasoning") changed.text = text;
      else if (text && changed.state === "input-streaming")
        Object.assign(changed, { rawInput: text, input: (await parsePartialJson(text)).value });
    }
  }
  return messages.filter(Boolean).map((message) => ({ ...message, parts: message.parts.filter(Boolean) }));
}
