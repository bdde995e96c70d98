import { html, nothing, type TemplateResult } from "lit";
import { CircleAlert, type IconNode, MessageSquare, WifiOff } from "lucide";
import type { ChatError, ChatState } from "../client/index.ts";
import { icon } from "./icon.ts";
import type { Status } from "./status.ts";
import type { Words } from "./words.ts";

const ERROR_TITLES = { unauthorized: "noAccess", not_found: "notFound", rejected: "cannotOpen" } as const;

export function statusView(status: Status | undefined): TemplateResult {
  return html`<span class="status" role="status">${
    status ? html`<span class="dot ${status.tone}"></span><span>${status.label}</span>` : nothing
  }</span>`;
}

function placeholder(shape: IconNode, title: string, detail = ""): TemplateResult {
  return html`<div class="placeholder">${icon(shape)}<strong>${title}</strong><span>${detail}</span></div>`;
}

export function errorView({ kind }: ChatError, words: Words): TemplateResult {
  return html`<div class="cover" role="alert">${placeholder(CircleAlert, words[ERROR_TITLES[kind]])}</div>`;
}

export function noChatView(words: Words): TemplateResult {
  return html`<div class="cover">${placeholder(MessageSquare, words.noChat)}</div>`;
}

/** What stands in for the list while it has no message. */
export function emptyView(state: ChatState, words: Words): TemplateResult {
  if (state.source !== "none")
    return html`<div class="cover">${placeholder(MessageSquare, words.empty)}</div>`;
  if (state.connection === "offline") {
    return html`<div class="cover">${placeholder(WifiOff, words.unreachable, words.unreachableDetail)}</div>`;
  }
  return html`<div class="cover"><div class="spinner" role="progressbar" aria-label=${words.loading}></div></div>`;
}
