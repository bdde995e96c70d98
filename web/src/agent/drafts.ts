// One run's drafts as the events that they are made of, and how far the server has heard those.
import type { DraftUpdate, Running, RunReply, RunUpdate } from "./turns.ts";

/** Counted for each draft in an update, besides its events. */
const OVERHEAD_BYTES = 150;
const LONGEST_TOKEN = 4096;

interface Draft {
  events: { value: unknown; bytes: number }[];
  running?: Running;
  hasEnded: boolean;
  /** How many of its events the server has, or -1 if it does not know of the draft. Its end counts as one more. */
  heard: number;
}

export interface Update extends Omit<RunUpdate, "workflow" | "run"> {
  /** About its size as JSON. */
  bytes: number;
  /** Whether it could not have been smaller. */
  isSmallest: boolean;
  /** Takes the server's reply. If that shows that the server has something else, the next update replaces all. */
  answered(reply: RunReply): void;
}

/** A token costs one push, and all else waits for `nextUpdate`. */
export class Drafts {
  /** Called whenever `hasNews` may have become true. */
  onNews = () => {};
  readonly #drafts = new Map<string, Draft>();
  #dropped: string[] = [];
  #isShown: boolean;
  /** The server's, as far as is known. At 0, an update replaces all that it has. */
  #version = 0;
  /** Each try has a higher version, since one whose reply was lost may have been taken. */
  #highestVersion = 0;
  #memo: string | undefined;
  /** The memo before any event, and how often that has been set anew. */
  #firstMemo: string | undefined;
  #beginnings = 0;
  #isOutOfStep = false;

  constructor(options: { isShown: boolean; memo?: string }) {
    this.#memo = this.#firstMemo = options.memo;
    this.#isShown = options.isShown;
  }

  get hasNews(): boolean {
    if (this.#isOutOfStep || this.#dropped.length > 0) return true;
    if (this.#isShown) for (const draft of this.#drafts.values()) if (isUnheard(draft)) return true;
    return false;
  }

  /** An event is a token, or whatever the format reads. */
  add(key: string, event: unknown, bytes?: number): void {
    const { events } = this.#draft(key);
    if (typeof event !== "string")
      events.push({ value: event, bytes: bytes ?? JSON.stringify(event).length });
    else {
      for (let at = 0; at < event.length; at += LONGEST_TOKEN) {
        const value = event.slice(at, at + LONGEST_TOKEN);
        events.push({ value, bytes: value.length });
      }
    }
  }

  end(key: string): void {
    const draft = this.#drafts.get(key);
    if (draft) draft.hasEnded = true;
    this.onNews();
  }

  /** Replaces what was said of it, also if that is on its way. */
  showRunning(key: string, running: Running): void {
    this.#drafts.set(key, { events: [], hasEnded: false, heard: -1, running });
    this.onNews();
  }

  drop(key: string): void {
    if (this.#drafts.delete(key) && this.#isShown) this.#dropped.push(key);
    this.onNews();
  }

  /** Takes all drafts off the server, and sends no more. */
  hide(): void {
    this.#isShown = false;
    this.resend();
  }

  /** Forgets all events. The next ones follow this memo, and replace the server's drafts. */
  beginAnew(memo: string): void {
    this.#drafts.clear();
    this.#firstMemo = memo;
    this.#beginnings++;
    this.resend();
  }

  whole(key: string): DraftUpdate {
    return { draft: key, events: joined(this.#drafts.get(key)?.events ?? []) };
  }

  heartbeat(): Update {
    const version = this.#version;
    const answered = (reply: RunReply) => {
      this.#highestVersion = Math.max(this.#highestVersion, reply.version);
      if (reply.version !== version) this.resend();
    };
    return { from: version, to: version, bytes: OVERHEAD_BYTES, isSmallest: true, answered };
  }

  /** As much as fits into so many bytes, and at least one event. */
  nextUpdate(mostBytes: number): Update {
    if (!this.hasNews) return this.heartbeat();
    const updates: DraftUpdate[] = this.#dropped.map((draft) => ({ draft, drop: true }));
    const [dropped, heard] = [updates.length, new Map<Draft, number>()];
    let [bytes, count] = [OVERHEAD_BYTES + (this.#memo?.length ?? 0), 0];
    for (const [key, draft] of this.#drafts) {
      if (!this.#isShown || !isUnheard(draft)) continue;
      const from = Math.max(draft.heard, 0);
      let to = from;
      for (
        let event = draft.events[to];
        event && (count === 0 || bytes + event.bytes < mostBytes);
        event = draft.events[++to]
      ) {
        bytes += event.bytes;
        count++;
      }
      const end = draft.hasEnded && to === draft.events.length;
      const events = joined(draft.events.slice(from, to));
      updates.push(draft.running ? { draft: key, running: draft.running } : { draft: key, events, end });
      heard.set(draft, to + Number(end));
      bytes += OVERHEAD_BYTES + (draft.running ? JSON.stringify(draft.running).length : 0);
      if (to < draft.events.length) break;
    }
    const [to, wasShown, beginnings] = [++this.#highestVersion, this.#isShown, this.#beginnings];
    const answered = ({ version, memo }: RunReply) => {
      this.#highestVersion = Math.max(this.#highestVersion, version);
      if (version !== to || wasShown !== this.#isShown || beginnings !== this.#beginnings)
        return this.resend();
      [this.#version, this.#memo, this.#isOutOfStep] = [to, memo, false];
      this.#dropped.splice(0, dropped);
      for (const [draft, count] of heard) draft.heard = count;
    };
    return { from: this.#version, to, memo: this.#memo, updates, bytes, isSmallest: count <= 1, answered };
  }

  /** Has the next update replace all that the server has. */
  resend(): void {
    [this.#version, this.#memo, this.#dropped, this.#isOutOfStep] = [0, this.#firstMemo, [], true];
    for (const draft of this.#drafts.values()) draft.heard = -1;
    this.onNews();
  }

  #draft(key: string): Draft {
    const draft = this.#drafts.get(key) ?? { events: [], hasEnded: false, heard: -1 };
    this.#drafts.set(key, draft);
    this.onNews();
    return draft;
  }
}

function isUnheard({ heard, events, hasEnded }: Draft): boolean {
  return heard < events.length + Number(hasEnded);
}

/** Tokens in a row are one event. */
function joined(events: Draft["events"]): unknown[] {
  const all: unknown[] = [];
  for (const { value } of events) {
    if (typeof value === "string" && typeof all.at(-1) === "string") all[all.length - 1] += value;
    else all.push(value);
  }
  return all;
}
