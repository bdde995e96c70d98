import { html, nothing, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import type { ChatState } from "../client/index.ts";
import { describeStatus } from "../panel/status.ts";
import { contentText, oneLine } from "../panel/values.ts";
import { getWorkflow, listWorkflows, Refusal, type Workflow } from "./api.ts";

const AGE_UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
] as const;

export function titleOf({ id, goal, key }: Workflow): string {
  return oneLine(goal || key || `Chat ${id}`);
}

function ageOf(time: string): string {
  const age = Date.now() - Date.parse(time);
  const unit = AGE_UNITS.find(([, length]) => age >= length);
  return unit ? `${Math.floor(age / unit[1])}${unit[0]}` : "now";
}

/** The chats that a token may see. A reader token cannot list, so it sees the open one. */
export class ChatList {
  workflows: readonly Workflow[] = [];
  state: "loading" | "listed" | "reader" | "failed" | "unauthorized" = "loading";
  readonly #token: string;
  readonly #changed: () => void;
  #pages = 1;
  #hasMore = false;
  #loads = 0;

  constructor(token: string, changed: () => void) {
    this.#token = token;
    this.#changed = changed;
  }

  async refresh(openId: string | undefined): Promise<void> {
    const load = ++this.#loads;
    const found = new Map<number, Workflow>();
    let state: ChatList["state"] = this.state === "reader" ? "reader" : "listed";
    let hasMore = state === "listed";
    try {
      for (let page = 1; hasMore && page <= this.#pages; page++) {
        const listed = await listWorkflows(this.#token, page);
        for (const workflow of listed.workflows) found.set(workflow.id, workflow);
        hasMore = listed.hasMore;
      }
    } catch (error) {
      const status = error instanceof Refusal && error.status;
      state = status === 401 ? "unauthorized" : status === 403 ? "reader" : "failed";
      hasMore = false;
    }
    if (openId && !found.has(Number(openId)) && (state === "listed" || state === "reader")) {
      // If this fails, the panel says why.
      const open = await getWorkflow(this.#token, openId).catch(() => undefined);
      if (open) found.set(open.id, open);
    }
    if (load !== this.#loads) return;
    this.state = state;
    if (state !== "failed") {
      this.workflows = [...found.values()];
      this.#hasMore = hasMore;
    }
    this.#changed();
  }

  /** Drops the answer to a refresh that is under way. */
  close(): void {
    this.#loads++;
  }

  /** The open chat's row follows its live state, which is newer than the list. */
  view(openId: string | undefined, live: ChatState | undefined, open: (id: string) => void): TemplateResult {
    const rowView = (workflow: Workflow) => {
      const isOpen = String(workflow.id) === openId;
      const current = isOpen && live?.source === "live" ? live : undefined;
      const last = current ? current.messages.at(-1) : workflow.last_message;
      const status = describeStatus(current ? current.channelValues.status : workflow.status);
      const preview = oneLine(contentText(last?.content)).replace(/```\w+|`+|\*\*|^#+ /g, "");
      const onClick = (event: MouseEvent) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        open(String(workflow.id));
      };
      return html`<li><a href="?workflow=${workflow.id}" aria-current=${isOpen ? "page" : nothing} @click=${onClick}>
        <span class="title">${titleOf(workflow)}</span>
        ${status ? html`<span class="dot ${status.tone}" role="img" aria-label=${status.label} title=${status.label}></span>` : nothing}
        <time datetime=${workflow.updated_at}>${ageOf(workflow.updated_at)}</time>
        <span class="preview">${last ? preview : "No messages yet"}</span>
      </a></li>`;
    };
    const showMore = () => {
      this.#pages++;
      void this.refresh(openId);
    };
    return html`<nav aria-label="Chats">
      <ul>${repeat(this.workflows, ({ id }) => id, rowView)}</ul>
      ${this.#hasMore ? html`<button type="button" class="row-button" @click=${showMore}>Show older chats</button>` : nothing}
      ${this.state === "failed" ? html`<p class="hint">Can't load the list of chats.</p>` : nothing}
    </nav>`;
  }
}
