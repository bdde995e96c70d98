import { html, nothing, type TemplateResult } from "lit";
import { CircleAlert, type IconNode, MessageSquare, WifiOff } from "lucide";
import type { ChatError, ChatState } from "../client/index.ts";
import { icon } from "./icon.ts";
import { describeStatus } from "./status.ts";

const ERROR_TITLES: Record<ChatError["kind"], string> = {
  unauthorized: "You don't have access to this chat",
  not_found: "This chat doesn't exist, or was deleted",
  rejected: "This chat can't be opened",
};

export function statusView(state: ChatState): TemplateResult {
  const status =
    state.connection === "offline"
      ? { label: "Offline, reconnecting", tone: "warning" }
      : describeStatus(state.channelValues.status);
  return html`<span class="status" role="status">${
    status ? html`<span class="dot ${status.tone}"></span><span>${status.label}</span>` : nothing
  }</span>`;
}

function placeholder(shape: IconNode, title: string, detail = ""): TemplateResult {
  return html`<div class="placeholder">${icon(shape)}<strong>${title}</strong><span>${detail}</span></div>`;
}

export function errorView({ kind, message }: ChatError): TemplateResult {
  return html`<div class="cover" role="alert">${placeholder(CircleAlert, ERROR_TITLES[kind], message)}</div>`;
}

/** What stands in for the list while it has no message. */
export function emptyView(state: ChatState): TemplateResult {
  if (state.error) return errorView(state.error);
  if (state.source !== "none")
    return html`<div class="cover">${placeholder(MessageSquare, "No messages yet")}</div>`;
  if (state.connection === "offline") {
    return html`<div class="cover">${placeholder(WifiOff, "Can't reach the server", "The chat will open when it is back.")}</div>`;
  }
  return html`<div class="cover"><div class="spinner" role="progressbar" aria-label="Loading the chat"></div></div>`;
}
