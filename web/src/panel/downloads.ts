// Fetches and opens attachments. Loaded with the first thumbnail or click.
import { html, render } from "lit";
import { LRUCache } from "lru-cache";
import { Download, X } from "lucide";
import { iconButton } from "./buttons.ts";
import type { TranscriptHost } from "./host.ts";

const CACHE_BYTES = 64_000_000;
/** How long a download has to start. */
const DOWNLOAD_MS = 60_000;

/** A stored attachment. `type` is set only for an image that may be shown. */
export interface StoredFile {
  readonly id: string;
  readonly name: string;
  readonly type?: string;
}

/** By chat, so that one chat's token never opens another's file. Rows fetch again each time they scroll in. */
const caches = new WeakMap<TranscriptHost, { epoch: number; cache: LRUCache<string, Blob> }>();

async function fetchFile({ id, type }: StoredFile, host: TranscriptHost): Promise<Blob> {
  const epoch = host.epoch();
  const kept = caches.get(host);
  const cache =
    (kept?.epoch === epoch ? kept.cache : undefined) ??
    new LRUCache<string, Blob>({
      maxSize: CACHE_BYTES,
      sizeCalculation: (blob) => blob.size + 1,
      fetchMethod: (key) => host.attachment(key),
      ignoreFetchAbort: true,
    });
  caches.set(host, { epoch, cache });
  const blob = await cache.forceFetch(id);
  // A blob's URL has the embedder's origin, so its type must be one that the browser does not run.
  return blob.slice(0, blob.size, type ?? "application/octet-stream");
}

/** Rejects if the bytes are no image, or the page's policy refuses it. */
async function imageOf(blob: Blob, alt: string): Promise<HTMLImageElement> {
  const image = Object.assign(new Image(), { alt, src: URL.createObjectURL(blob) });
  await new Promise((onload, onerror) => Object.assign(image, { onload, onerror })).finally(() =>
    URL.revokeObjectURL(image.src),
  );
  return image;
}

function download(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

/** After a failure the box stays empty, and a click tries again. */
export async function showThumbnail(box: Element, file: StoredFile, host: TranscriptHost): Promise<void> {
  if (!box.isConnected) return;
  await fetchFile(file, host)
    .then((blob) => imageOf(blob, ""))
    .then(
      (image) => box.replaceChildren(image),
      () => {},
    );
}

function showLarge(
  opener: HTMLElement,
  image: HTMLImageElement,
  save: () => void,
  host: TranscriptHost,
): void {
  const words = host.words();
  const dialog = Object.assign(document.createElement("dialog"), {
    className: "viewer",
    ariaLabel: image.alt,
  });
  render(
    html`<div class="code-bar"><span>${image.alt}</span>
      ${iconButton(words.download, Download, save)}${iconButton(words.close, X, () => dialog.close())}</div>${image}`,
    dialog,
  );
  dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  // Inside the row, which the list keeps while it has the focus.
  opener.closest("article")?.prepend(dialog);
  if (dialog.isConnected) dialog.showModal();
}

/** Shows an image large, and saves any other file. Resolves to whether it could be fetched. */
export async function open(opener: HTMLElement, file: StoredFile, host: TranscriptHost): Promise<boolean> {
  const blob = await fetchFile(file, host).catch(() => undefined);
  if (!blob) return false;
  const image = file.type ? await imageOf(blob, file.name).catch(() => undefined) : undefined;
  const save = () => download(blob, file.name);
  if (image) showLarge(opener, image, save, host);
  else save();
  const emptyBox = image && opener.querySelector(".thumbnail:empty");
  if (emptyBox) void showThumbnail(emptyBox, file, host);
  return true;
}
