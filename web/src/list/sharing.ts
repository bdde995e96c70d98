import { html, nothing, type TemplateResult } from "lit";
import type { ChatList, ListActionFields } from "../client/list.ts";
import type { ListedChat } from "../client/list-state.ts";
import { once, titleOf } from "./row-view.ts";
import type { ListWords } from "./words.ts";

export interface SharingHost {
  /** Resolves to whether the action is done. */
  act(fields: ListActionFields, post: (list: ChatList) => Promise<void>): Promise<boolean>;
  /** The embedder's own link, with `{workflow}` and `{token}` to replace. */
  href(): string | undefined;
  requestUpdate(): void;
  close(): void;
}

/** A row's question whether to share its chat, and the link that comes of it. */
export class Sharing {
  readonly #workflow: number;
  readonly #host: SharingHost;
  /** The row may learn of the share only after the reply, so a link is revoked once it `wasListed` and is no longer. */
  #link: { readonly url: string; wasListed?: true; isCopied?: true } | undefined;

  constructor(workflow: number, host: SharingHost) {
    this.#workflow = workflow;
    this.#host = host;
  }

  /** Without `mayShare`, it only offers to stop. */
  view(chat: ListedChat, words: ListWords, mayShare: boolean): TemplateResult {
    if (this.#link && chat.shared) this.#link.wasListed = true;
    else if (this.#link?.wasListed) this.#link = undefined;
    const link = this.#link;
    const select = ({ target }: Event) => (target as HTMLInputElement).select();
    const proceed = (event: UIEvent) => once(() => void (link ? this.#copy(event) : this.#share()))(event);
    const label = link ? (link.isCopied ? words.copied : words.copyLink) : words.share;
    return html`<div class="question" role="group" aria-labelledby="question">
      <span class="title" dir="auto">${titleOf(chat, words)}</span>
      <span id="question">${words.shareHint}</span>
      ${link ? html`<input class="field" readonly aria-label=${words.link} .value=${link.url} @focus=${select}>` : nothing}
      <span class="answers">
        <button type="button" ?data-focus=${!mayShare} @click=${() => this.#host.close()}>${words.close}</button>
        ${chat.shared || link ? html`<button type="button" @click=${once(() => void this.#unshare())}>${words.unshare}</button>` : nothing}
        ${mayShare ? html`<button type="button" class="primary" data-focus @click=${proceed}>${label}</button>` : nothing}
      </span>
    </div>`;
  }

  async #share(): Promise<void> {
    const workflow = this.#workflow;
    await this.#host.act({ type: "share", workflow }, async (list) => {
      const { token, url } = await list.share(workflow);
      const own = this.#host.href()?.replaceAll("{workflow}", String(workflow)).replaceAll("{token}", token);
      this.#link = { url: own ? new URL(own, document.baseURI).href : url };
    });
  }

  async #unshare(): Promise<void> {
    const workflow = this.#workflow;
    const isDone = await this.#host.act({ type: "unshare", workflow }, (list) => list.unshare(workflow));
    if (isDone) this.#host.close();
  }

  async #copy({ target }: Event): Promise<void> {
    const link = this.#link;
    if (!link) return;
    try {
      await navigator.clipboard.writeText(link.url);
      link.isCopied = true;
      this.#host.requestUpdate();
    } catch {
      // That selects it, for the user to copy.
      (target as Element).closest(".question")?.querySelector("input")?.focus();
    }
  }
}
