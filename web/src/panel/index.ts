import type { ChatState } from "../client/index.ts";
import { ChatfoldPanel, type SendDetail } from "./panel.ts";

export type { DataViews, ToolCall, ToolViews } from "./host.ts";
export type { Words } from "./words.ts";
export { ChatfoldPanel, type SendDetail };

declare global {
  interface HTMLElementTagNameMap {
    "chatfold-panel": ChatfoldPanel;
  }
  interface GlobalEventHandlersEventMap {
    "chatfold-send": CustomEvent<SendDetail>;
    "chatfold-retry": CustomEvent<SendDetail>;
    "chatfold-state": CustomEvent<ChatState>;
  }
}

// A page may load the script from two servers, and a second definition throws.
if (!customElements.get("chatfold-panel")) customElements.define("chatfold-panel", ChatfoldPanel);
