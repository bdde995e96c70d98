import type { ListState, SearchMatch } from "../client/list-state.ts";
import { ChatfoldList } from "./element.ts";

export type { ListWords } from "./words.ts";
export { ChatfoldList };

declare global {
  interface HTMLElementTagNameMap {
    "chatfold-list": ChatfoldList;
  }
  interface GlobalEventHandlersEventMap {
    "chatfold-select": CustomEvent<{ workflow: number; match?: SearchMatch }>;
    "chatfold-create": CustomEvent<Record<string, never>>;
    "chatfold-rename": CustomEvent<{ workflow: number; title: string }>;
    "chatfold-pin": CustomEvent<{ workflow: number; pinned: boolean }>;
    "chatfold-archive": CustomEvent<{ workflow: number; archived: boolean }>;
    "chatfold-share": CustomEvent<{ workflow: number }>;
    "chatfold-unshare": CustomEvent<{ workflow: number }>;
    "chatfold-delete": CustomEvent<{ workflow: number }>;
    "chatfold-list-state": CustomEvent<ListState>;
  }
}

// A page may load the script from two servers, and a second definition throws.
if (!customElements.get("chatfold-list")) customElements.define("chatfold-list", ChatfoldList);
