import type { Checkpoint, SerializerProtocol } from "@langchain/langgraph-checkpoint";
import type { Blob } from "./api.ts";
import type { ChatLog, Parent } from "./chat-log.ts";
import { CHAT_CHANNEL } from "./header.ts";
import { toBlob } from "./state.ts";
import type { Shown } from "./transcript.ts";

export interface ChatChanges {
  blobs: Blob[];
  shown: Shown | undefined;
}

/** What a top-level checkpoint adds to the chat, ready to be sent. */
export async function chatBlobs(
  chat: ChatLog,
  serde: SerializerProtocol,
  checkpoint: Checkpoint,
  parent: Parent,
  version: string | number | undefined,
): Promise<ChatChanges> {
  const { entries, shown } = await chat.additions(serde, checkpoint, parent);
  if (entries.length === 0) return { blobs: [], shown };
  return { blobs: [await toBlob(CHAT_CHANNEL, version, "conversation", JSON.stringify(entries))], shown };
}
