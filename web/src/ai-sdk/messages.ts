import { parsePartialJson } from "ai";
import type { ChatState, Message } from "../client/index.ts";
import { equalJSON } from "../client/json.ts";
import { startsWith } from "../client/reuse.ts";
import { type Fields, stringOf } from "../panel/values.ts";
import type { Answers } from "../react/ratings.ts";
import { addGiven, addInterrupts, type Given } from "./decisions.ts";
import { addNativeDrafts, addNativeEntries, draftedPosition, nativeOf } from "./native.ts";
import type { Built, LateValues } from "./parts.ts";
import { addDrafts, addEntries } from "./translated.ts";

/** The entries of one message: a user's, or all that the agent did in a turn. */
interface Turn {
  readonly entries: readonly Message[];
  readonly built: Built;
  readonly message: Built;
  /** The attachments whose bytes it lacks. */
  readonly missing: readonly string[];
}

function groupsOf(entries: readonly Message[]): Message[][] {
  const groups: Message[][] = [];
  for (const entry of entries) {
    const group = groups.at(-1);
    const position = nativeOf(entry)?.position;
    const goesOn =
      position === undefined
        ? entry.message_type !== "user" && group?.[0]?.message_type !== "user"
        : position === nativeOf(group?.[0])?.position;
    if (group && goesOn) group.push(entry);
    else groups.push([entry]);
  }
  return groups;
}

/** After the message before it, so that an answer has one id from its first token on. */
const answerAfter = (turn: Turn | undefined): Built => ({
  id: `answer-${turn?.message.id ?? ""}`,
  role: "assistant",
  parts: [],
});

/** Closes the gaps. What equals a message or a part of `former` is that object. */
function finished(built: Built, former: Built | undefined): Built {
  const parts = built.parts
    .filter(Boolean)
    .map((part, at) => (equalJSON(part, former?.parts[at]) ? (former?.parts[at] as Fields) : part));
  const message = { ...built, parts };
  return former && equalJSON(message, former) ? former : message;
}

/**
 * A chat as the AI SDK's messages. The history is gone through only when it changes: for a token, the last message
 * is made again and the list is copied.
 */
export class UIMessages {
  readonly #fetchBase64: (attachment: string) => Promise<string>;
  readonly #changed: () => void;
  #entries: readonly Message[] | undefined;
  #turns: Turn[] = [];
  #settled: Built[] = [];
  #list: Built[] = [];
  /** Base64 by attachment, or undefined while it is fetched. */
  readonly #bytes = new Map<string, string | undefined>();
  readonly #inputs = new Map<string, { start: string; value?: unknown }>();

  /** `changed` is called when `list` has more to give for the same chat. */
  constructor(fetchBase64: (attachment: string) => Promise<string>, changed: () => void) {
    this.#fetchBase64 = fetchBase64;
    this.#changed = changed;
  }

  /** The first entry of a message, which actions name. */
  entryOf(id: string): Message | undefined {
    return this.#turns.findLast(({ message }) => message.id === id)?.entries[0];
  }

  /** Each message's id, with the last of the agent's entries in it. */
  readonly answers = (): Answers =>
    this.#turns.map(({ message, entries }) => [
      message.id,
      entries.findLast((entry) => entry.message_type === "agent"),
    ]);

  list(state: Pick<ChatState, "messages" | "drafts" | "run">, given: Given = new Map()): Built[] {
    const { messages: entries, drafts, run } = state;
    if (entries !== this.#entries) this.#readHistory(entries);
    if (drafts.length === 0) this.#inputs.clear();
    const interrupts = run?.state === "waiting" ? run.interrupts : [];
    const last = this.#turns.at(-1);
    const [own, drafted] = [nativeOf(last?.entries[0])?.position, draftedPosition(drafts)];
    const goesOn = last?.built.role === "assistant" && (drafted === undefined || drafted === own);
    const answer = goesOn ? { ...last.built, parts: last.built.parts.slice() } : answerAfter(last);
    if ((own ?? drafted) !== undefined) addNativeDrafts(answer, drafts, this.#late([]));
    else {
      addDrafts(answer, drafts, this.#late([]));
      addInterrupts(answer, interrupts);
    }
    addGiven(answer, given);

    const list = this.#settled.slice(0, goesOn ? -1 : undefined);
    if (goesOn || drafted !== undefined || answer.parts.length > 0) {
      const message = finished(answer, this.#list[list.length]);
      // It stays the same object when the next turn begins.
      if (goesOn && equalJSON(message, last.message)) this.#settle(message);
      list.push(message);
    }
    const isSame = list.length === this.#list.length && list.at(-1) === this.#list.at(-1);
    if (!isSame || !startsWith(list, this.#list)) this.#list = list;
    return this.#list;
  }

  #settle(message: Built): void {
    const at = this.#turns.length - 1;
    this.#turns[at] = { ...(this.#turns[at] as Turn), message };
    this.#settled[at] = message;
  }

  #readHistory(entries: readonly Message[]): void {
    const known = new Map(this.#turns.map((turn) => [turn.entries[0], turn]));
    const turns: Turn[] = [];
    for (const group of groupsOf(entries)) {
      const former = known.get(group[0]);
      const isCurrent =
        former?.entries.length === group.length &&
        startsWith(group, former.entries) &&
        !former.missing.some((id) => this.#bytes.get(id) !== undefined);
      turns.push(isCurrent ? former : this.#turnOf(group, turns.at(-1), turns.length));
    }
    [this.#entries, this.#turns, this.#settled] = [entries, turns, turns.map(({ message }) => message)];
  }

  #turnOf(entries: readonly Message[], before: Turn | undefined, index: number): Turn {
    const first = entries[0] as Message;
    const id = stringOf(first.message_id) || `${first.thread_ts}-${index}`;
    const built: Built =
      first.message_type === "user" ? { id, role: "user", parts: [] } : answerAfter(before);
    const missing: string[] = [];
    (nativeOf(first) ? addNativeEntries : addEntries)(built, entries, this.#late(missing));
    const former = this.#list[index];
    // Comparing reads each file's address, and so would fetch the files.
    const isComparable = former?.id === built.id && missing.length === 0;
    return { entries, built, missing, message: finished(built, isComparable ? former : undefined) };
  }

  #late(missing: string[]): LateValues {
    return {
      input: (call, start) => this.#input(call, start),
      withBytes: (part, attachment) => {
        const url = `data:${stringOf(part.mediaType)};base64,${this.#bytes.get(attachment) ?? ""}`;
        if (!attachment || this.#bytes.get(attachment) !== undefined) return { ...part, url };
        missing.push(attachment);
        // A file is fetched once the page reads its address, so a long chat opens without its files.
        const get = () => {
          void this.#load(attachment);
          return url;
        };
        return Object.defineProperty({ ...part }, "url", { get, enumerable: true });
      },
    };
  }

  /** After a failure, the next render tries again. */
  async #load(attachment: string): Promise<void> {
    if (this.#bytes.has(attachment)) return;
    this.#bytes.set(attachment, undefined);
    try {
      this.#bytes.set(attachment, await this.#fetchBase64(attachment));
    } catch {
      this.#bytes.delete(attachment);
      return;
    }
    this.#entries = undefined;
    this.#changed();
  }

  #input(call: string, start: string): unknown {
    const input = this.#inputs.get(call) ?? { start: "" };
    this.#inputs.set(call, input);
    if (input.start === start) return input.value;
    input.start = start;
    void parsePartialJson(start).then(({ value }) => {
      if (input.start !== start) return;
      input.value = value;
      this.#changed();
    });
    return input.value;
  }
}
