import { html, type TemplateResult } from "lit";
import { Activity, ChevronDown } from "lucide";
import type { ChatState } from "../client/index.ts";
import { icon } from "../panel/icon.ts";

/** In a phone's drawer it would take a third of the room. */
const startsOpen = matchMedia("(width >= 800px)").matches;

function size(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(2)} MB`;
}

export function inspectorView({ fold, connection, cursor, stats, messages }: ChatState): TemplateResult {
  const fact = (name: string, value: string | number, hint: string = String(value)) =>
    html`<dt>${name}</dt><dd title=${hint}>${value}</dd>`;
  return html`<details class="inspector" ?open=${startsOpen}>
    <summary class="row-button">${icon(Activity)}Sync inspector${icon(ChevronDown)}</summary>
    <dl>
      ${fact("Connection", connection)}
      ${fact("Folded by", fold === "client" ? "this browser" : "the server")}
      ${fact("Messages", messages.length.toLocaleString())}
      ${fact("Cursor", cursor?.thread_ts ?? "none", JSON.stringify(cursor, null, 2))}
      ${fact("Blobs", cursor?.blob_count.toLocaleString() ?? 0)}
      ${fact("Rewinds", stats.rewinds)}
      ${fact("Resets", stats.resets)}
      ${fact("History", size(stats.historyBytes), "The whole history, as JSON")}
      ${fact("Received", size(stats.bytesReceived), "Since this chat was opened, after decompression")}
    </dl>
    <progress aria-label="Bytes received against the history's size" max=${stats.historyBytes || 1} value=${stats.bytesReceived}></progress>
  </details>`;
}
