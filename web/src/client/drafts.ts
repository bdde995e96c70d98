import { equalJSON } from "./json.ts";
import type { Draft, DraftPart, Message, Run } from "./types.ts";

/** One change to a draft: more text for a part, something that now runs, or the draft's end. */
interface Change extends Partial<Omit<DraftPart, "type">> {
  readonly type?: StoredPart["type"];
  readonly draft: string;
  readonly part?: number;
  readonly running?: Draft["running"];
  readonly drop?: boolean;
}

/** The socket's `run` message. */
export interface RunUpdate {
  /** Left out if it has not changed. */
  readonly run?: Run | null;
  /** Whether `changes` replace all drafts. */
  readonly whole?: boolean;
  readonly changes?: readonly Change[];
}

export const NO_DRAFTS: readonly Draft[] = [];

type StoredPart = DraftPart | { readonly type: "native"; readonly text: string };

interface DraftState {
  /** By the writer's numbers, which may have gaps. */
  readonly parts: Map<number, StoredPart>;
  running?: Draft["running"];
}

/** A chat's latest run and its drafts. What has not changed keeps its identity. */
export class Drafts {
  run: Run | null = null;
  readonly #drafts = new Map<string, DraftState>();
  /** The keys of the drafts whose message has arrived. Keys are never used again. */
  readonly #replaced = new Set<unknown>();
  #shown = NO_DRAFTS;

  apply({ run = this.run, whole, changes }: RunUpdate): void {
    if (!equalJSON(run, this.run)) this.run = run;
    if (whole) this.#drafts.clear();
    for (const change of changes ?? []) this.#change(change);
    // A lost run may come back, and keeps its drafts meanwhile.
    if (run?.state !== "running" && run?.state !== "lost") this.#drafts.clear();
  }

  /** Hides the drafts that these messages replace. The writer drops them only a moment later. */
  hideReplacedBy(messages: readonly Message[]): void {
    for (const { chatfold } of messages) {
      const key = (chatfold as { draft?: unknown } | undefined)?.draft;
      if (key) this.#replaced.add(key);
    }
  }

  /** The drafts to show, in the order in which they began. */
  list(): readonly Draft[] {
    const before = new Map(this.#shown.map((draft) => [draft.key, draft]));
    const drafts: Draft[] = [];
    for (const [key, state] of this.#drafts) {
      const draft = this.run?.state === "lost" ? stalled(toDraft(key, state)) : toDraft(key, state);
      if (!draft || this.#replaced.has(key)) continue;
      const former = before.get(key);
      drafts.push(former && equalJSON(former, draft) ? former : draft);
    }
    if (!equalJSON(drafts, this.#shown)) this.#shown = drafts;
    return this.#shown;
  }

  #change({ draft: key, drop, running, part: number, text = "", ...fields }: Change): void {
    if (drop) {
      this.#drafts.delete(key);
      return;
    }
    const draft: DraftState = this.#drafts.get(key) ?? { parts: new Map() };
    this.#drafts.set(key, draft);
    if (running) {
      draft.running = running;
      return;
    }
    const part = draft.parts.get(number ?? 0);
    draft.parts.set(number ?? 0, { type: "text", ...part, ...fields, text: (part?.text ?? "") + text });
  }
}

/** Nothing of a lost run is running. Nobody knows how its tools ended. */
function stalled({ running, ...draft }: Draft): Draft | undefined {
  if (!running) return draft;
  const { type, steps, progress, ...unknown } = running;
  return type === "tool" ? { ...draft, unknown } : undefined;
}

function toDraft(key: string, state: DraftState): Draft {
  const all = [...state.parts].sort(([a], [b]) => a - b).map(([, part]) => part);
  const parts = all.filter((part) => part.type !== "native");
  const native = all.find((part) => part.type === "native")?.text;
  const content = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  return { key, content, parts, ...(native && { native }), ...(state.running && { running: state.running }) };
}
