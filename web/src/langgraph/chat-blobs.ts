// The chat's entries and attachments as blobs.
import type { Api, Blob, CheckpointRow, CheckpointWrite } from "./api.ts";
import { CHAT_CHANNEL, type Header, headerOf, resendOf } from "./header.ts";
import { toBlob } from "./state.ts";
import type { Page } from "./transcript/scribe.ts";

const ATTACHMENT_CHANNEL = "chatfold:attachment";
const MAX_BLOBS = 100;

/** Attachments come first, so that no reader sees an entry before what it names. */
export async function chatBlobs(
  { entries, attachments }: Page,
  version: string | number | undefined,
): Promise<Blob[]> {
  if (entries.length === 0) return [];
  const files = [...attachments].map(([id, file]) =>
    toBlob(ATTACHMENT_CHANNEL, id, "compaction", JSON.stringify(file)),
  );
  return Promise.all([...files, toBlob(CHAT_CHANNEL, version, "conversation", JSON.stringify(entries))]);
}

/** Blobs that do not fit into one write follow in resends of the checkpoint. */
export async function putWithBlobs(api: Api, workflow: number, write: CheckpointWrite): Promise<void> {
  const blobs = [...write.channel_blobs];
  do await api.putCheckpoint(workflow, { ...write, channel_blobs: blobs.splice(0, MAX_BLOBS) });
  while (blobs.length > 0);
}

/** Adds blobs to a stored top-level checkpoint, which is an orphan no longer. */
export async function sendAgain(
  api: Api,
  workflow: number,
  row: CheckpointRow,
  blobs: Blob[],
  run?: string,
): Promise<void> {
  const { orphan, ...chatfold } = (headerOf(row) as Header).chatfold;
  if (blobs.length === 0 && !orphan) return;
  const write = resendOf(row);
  await putWithBlobs(api, workflow, {
    ...write,
    run,
    checkpoint: { ...write.checkpoint, chatfold },
    channel_blobs: blobs,
  });
}
