// The page of a share's link. It neither reads nor changes the tab's sign-in, and stores nothing.
import { html, render } from "lit";
import { BASE } from "../client/api.ts";
import type { ChatState } from "../client/index.ts";
import { SERVER_URL } from "./api.ts";

/** It stays in the fragment, which no request carries, so that the address is the link. */
export function shareInAddress(): string | null {
  return new URLSearchParams(location.hash.slice(1)).get("share");
}

export function showShare(token: string): void {
  const workflow = /^share_(\d+)_\w+$/.exec(token)?.[1];
  let title = "";
  let isGone = !workflow;
  /** The one that the title is of. A redaction may change the title. */
  let titleEpoch: number | undefined;

  async function onChat({ detail: { error, epoch, source } }: CustomEvent<ChatState>): Promise<void> {
    if (error) isGone = true;
    else if (source !== "live" || epoch === titleEpoch) return;
    [title, titleEpoch] = ["", epoch];
    paint();
    if (isGone) return;
    const headers = { authorization: `Bearer ${token}` };
    const row = await fetch(`${SERVER_URL}${BASE}/${workflow}`, { headers, cache: "no-store" })
      .then((response) => response.json())
      .catch(() => null);
    if (isGone || epoch !== titleEpoch) return;
    if (row?.id) title = row.title ?? "";
    else titleEpoch = undefined; // The next state asks again, as after a reconnect.
    paint();
  }

  function paint(): void {
    const view = isGone
      ? html`<div class="welcome"><h1>This link doesn't work</h1>
          <p class="hint">The chat is no longer shared, or the link is incomplete.</p></div>`
      : html`<chatfold-panel url=${SERVER_URL} workflow=${workflow} .token=${token} persist="false" @chatfold-state=${onChat}>
          <div slot="header" class="heading"><h1 dir="auto">${title || "Shared chat"}</h1></div>
          <p slot="footer" class="footnote">This is the chat as it stood when it was shared.</p>
        </chatfold-panel>`;
    render(html`<main>${view}</main>`, document.body);
    document.title = `${title || "Shared chat"} · chatfold`;
  }

  paint();
}
