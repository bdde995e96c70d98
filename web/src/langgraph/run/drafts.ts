// One run's drafts, and what the server has yet to hear of them.
import type { Change, PartHead, Running } from "./routes.ts";

/** A little under the server's limit of 1 MiB. */
const MAX_BYTES = 1_000_000;
/** Counted for each part and each running thing, besides its text. */
const OVERHEAD_BYTES = 300;

export interface DraftPart {
  readonly draft: string;
  readonly index: number;
  readonly head: PartHead;
  /** What has gone into updates. It is undefined until the part's first change. */
  sent: string | undefined;
  unsent: string;
}

interface Draft {
  parts: DraftPart[];
  running?: Running;
  bytes: number;
  /** It reached the limit, and gets no more text: what came later would follow a gap. */
  isFull: boolean;
}

export interface Update {
  from: number;
  to: number;
  changes?: Change[];
  /** No less than its size as JSON. */
  bytes: number;
}

/**
 * A token costs one string concatenation, and all else waits for `nextUpdate`. An update is offered again
 * until it is answered. If the answer shows that the server has something else, the next one replaces all.
 */
export class Drafts {
  readonly #drafts = new Map<string, Draft>();
  /** Parts with unsent text and other changes, in the order in which they came. */
  readonly #news = new Set<DraftPart | Change>();
  #bytes = 0;
  #version = 0;
  #outOfStep = false;
  #unanswered: Update | undefined;

  get hasNews(): boolean {
    return this.#news.size > 0 || this.#outOfStep || this.#unanswered?.changes !== undefined;
  }

  addPart(key: string, head: PartHead): DraftPart {
    const { parts } = this.#draft(key);
    const part = { draft: key, index: parts.length, head, sent: undefined, unsent: "" };
    parts.push(part);
    this.#news.add(part);
    return part;
  }

  append(part: DraftPart, text: string): void {
    part.unsent += text;
    this.#news.add(part);
  }

  showRunning(key: string, running: Running): void {
    const draft = this.#draft(key);
    if (!this.#reserve(draft, OVERHEAD_BYTES)) return;
    draft.running = running;
    this.#news.add({ draft: key, running });
  }

  drop(key: string): void {
    const draft = this.#drafts.get(key);
    if (!draft) return;
    this.#drafts.delete(key);
    this.#bytes -= draft.bytes;
    this.#news.add({ draft: key, drop: true });
  }

  nextUpdate(): Update {
    if (this.#unanswered?.changes) return this.#unanswered;
    const bytesBefore = this.#bytes;
    const news = [...this.#news].flatMap((item) => ("head" in item ? this.#takeText(item) : item));
    this.#news.clear();
    const changes = this.#outOfStep ? this.#everything() : news;
    const textBytes = this.#outOfStep ? this.#bytes : this.#bytes - bytesBefore;
    const bytes = textBytes + OVERHEAD_BYTES * (changes.length + 1);
    const from = this.#outOfStep ? 0 : this.#version;
    const isChange = this.#outOfStep || changes.length > 0;
    this.#unanswered = isChange ? { from, to: this.#version + 1, changes, bytes } : { from, to: from, bytes };
    return this.#unanswered;
  }

  /** Takes the version with which the server answered the last update. */
  answered(version: number): void {
    const expected = this.#unanswered?.to ?? this.#version;
    this.#unanswered = undefined;
    this.#outOfStep = version !== expected;
    this.#version = Math.max(version, expected);
  }

  #draft(key: string): Draft {
    const draft = this.#drafts.get(key) ?? { parts: [], bytes: 0, isFull: false };
    this.#drafts.set(key, draft);
    return draft;
  }

  #reserve(draft: Draft, bytes: number): boolean {
    draft.isFull ||= this.#bytes + bytes > MAX_BYTES;
    if (draft.isFull) return false;
    draft.bytes += bytes;
    this.#bytes += bytes;
    return true;
  }

  #takeText(part: DraftPart): Change[] {
    const draft = this.#drafts.get(part.draft);
    if (!draft || draft.isFull) return [];
    const isFirst = part.sent === undefined;
    const text = endsInHalfAPair(part.unsent) ? part.unsent.slice(0, -1) : part.unsent;
    const bytes = Buffer.byteLength(JSON.stringify(text)) - '""'.length + (isFirst ? OVERHEAD_BYTES : 0);
    if (bytes === 0 || !this.#reserve(draft, bytes)) return [];
    part.sent = (part.sent ?? "") + text;
    part.unsent = part.unsent.slice(text.length);
    return [{ draft: part.draft, part: part.index, text, ...(isFirst && part.head) }];
  }

  #everything(): Change[] {
    const changes: Change[] = [];
    for (const [draft, { parts, running }] of this.#drafts) {
      if (running) changes.push({ draft, running });
      for (const { index, sent, head } of parts) {
        if (sent !== undefined) changes.push({ draft, part: index, text: sent, ...head });
      }
    }
    return changes;
  }
}

export function textOf(part: DraftPart): string {
  return (part.sent ?? "") + part.unsent;
}

function endsInHalfAPair(text: string): boolean {
  const last = text.charCodeAt(text.length - 1);
  return last >= 0xd800 && last <= 0xdbff;
}
