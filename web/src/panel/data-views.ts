// Puts the page's own views of data parts and activities among the parts of messages. Loaded if it has any.
import { html, nothing } from "lit";
import { linesOf, nativeOf } from "../ai-sdk/native.ts";
import type { Draft, Message } from "../client/index.ts";
import { partsOf } from "./entry.ts";
import type { DataViews } from "./host.ts";
import { type Fields, fieldsOf, stringOf } from "./values.ts";

interface Shown {
  readonly messages: readonly Message[];
  readonly drafts: readonly Draft[];
}

/** By a part's place in the answer: the object whose `data` the drafts have last given it. */
type Newest = ReadonlyMap<number, Fields>;

export class DataParts {
  readonly views: DataViews;
  /** By the object that holds the data, so that a view is called once for each value. */
  readonly #draws = new WeakMap<object, () => unknown>();
  readonly #made = new WeakMap<Message | Draft, { draws: unknown[]; made: Message | Draft }>();
  #given: readonly Message[] = [];
  #messages: readonly Message[] = [];

  constructor(views: DataViews) {
    this.views = views;
  }

  /** What has not changed keeps its identity. A token costs only a look at the last turn. */
  add({ messages, drafts }: Shown): Shown {
    const lines = drafts.flatMap(linesOf);
    const newest = new Map(
      lines.flatMap(({ at = -1, set }) => (set && "data" in set ? [[at, set] as const] : [])),
    );
    const answer = lines.find(({ position }) => position !== undefined)?.position;
    const inEntry = (entry: Message) =>
      this.#inEntry(entry, nativeOf(entry)?.position === answer ? newest : undefined);
    if (messages !== this.#given) this.#messages = messages.map(inEntry);
    this.#given = messages;
    for (let at = messages.length - 1; at >= 0 && messages[at]?.message_type !== "user"; at--) {
      const entry = inEntry(messages[at] as Message);
      if (entry !== this.#messages[at]) this.#messages = this.#messages.with(at, entry);
    }
    return { messages: this.#messages, drafts: drafts.map((draft) => this.#inDraft(draft, newest)) };
  }

  #inEntry(entry: Message, newest?: Newest): Message {
    const own = fieldsOf(entry.chatfold);
    const given: Fields[] = Array.isArray(own.parts) ? own.parts.map(fieldsOf) : partsOf(entry);
    const parts = given.map((part) => {
      const draw = part.activity && this.#drawOf(stringOf(part.name), part, part.args);
      return draw ? { ...part, draw } : part;
    });
    const native = nativeOf(entry)?.parts ?? [];
    const placed = native.map((part) => ({
      index: part.from?.part,
      part: this.#partOf(part, newest?.get(part.at) ?? part),
    }));
    return this.#with(entry, parts, placed, (all) => ({ ...entry, chatfold: { ...own, parts: all } }));
  }

  #inDraft(draft: Draft, newest: Newest): Draft {
    const placed = linesOf(draft).map(({ at = -1, set = {}, part: index }) => ({
      index,
      part: this.#partOf(set, newest.get(at)),
    }));
    return this.#with(draft, draft.parts as never, placed, (parts) => ({ ...draft, parts: parts as never }));
  }

  /** `placed` is in the agent's order, and has either the index of one of `parts` or a part to go after that. */
  #with<Item extends Message | Draft>(
    item: Item,
    parts: readonly Fields[],
    placed: { index?: number; part?: Fields }[],
    make: (parts: Fields[]) => Item,
  ): Item {
    const all = [...parts];
    let next = 0;
    for (const { index, part } of placed) {
      if (index !== undefined) next = index + 1;
      else if (part) all.splice(next + all.length - parts.length, 0, part);
    }
    const draws = all.flatMap(({ draw }) => (typeof draw === "function" ? draw : []));
    if (draws.length === 0) return item;
    const known = this.#made.get(item);
    const isKnown =
      known?.draws.length === draws.length && draws.every((draw, at) => draw === known.draws[at]);
    if (!isKnown) this.#made.set(item, { draws, made: make(all) });
    return this.#made.get(item)?.made as Item;
  }

  /** The panel has no view of its own for a data part. */
  #partOf({ type }: Fields, holder: Fields | undefined): Fields | undefined {
    const [, name] = /^data-(.*)/s.exec(stringOf(type)) ?? [];
    const draw = name !== undefined && holder && this.#drawOf(name, holder, holder.data, nothing);
    return draw ? { type: "data", draw } : undefined;
  }

  /** The view is called only when its message comes on the screen. */
  #drawOf(name: string, holder: object, data: unknown, otherwise?: unknown): (() => unknown) | undefined {
    const view = Object.hasOwn(this.views, name) ? this.views[name] : undefined;
    if (!view) return undefined;
    let drawn: { result: unknown } | undefined;
    const draw = () => {
      drawn ??= { result: framed(() => view({ name, data })) ?? otherwise };
      return drawn.result;
    };
    if (!this.#draws.has(holder)) this.#draws.set(holder, draw);
    return this.#draws.get(holder);
  }
}

function framed(view: () => Node | string | null | undefined): unknown {
  try {
    const result = view();
    if (result == null) return undefined;
    // A fragment empties when it is inserted, and the row may be drawn again.
    const box = document.createElement("div");
    box.append(result);
    return html`<div class="custom" part="data-view">${box}</div>`;
  } catch (error) {
    reportError(error);
    return undefined;
  }
}
