import { describe, expect, test } from "vitest";
import { renewalDelay } from "../../src/client/credentials.ts";
import { History } from "../../src/client/history.ts";
import { MessageList } from "../../src/client/message-list.ts";
import { begin, EMPTY_SYNC, extend, finish, foldedSteps } from "../../src/client/sync.ts";
import { retryDelay } from "../../src/client/time.ts";
import { planSave } from "../../src/client/trail.ts";

/** Returns a seeded function that picks a whole number below its argument. */
function picker(seed) {
  let state = seed;
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

/** The server's side of the protocol, over a history that grows, is edited, forks and switches back at random. */
class Model {
  items = [];
  alternatives = {};
  #past = [[]];
  #nextId = 1;

  constructor(pick) {
    this.pick = pick;
  }

  get cursor() {
    return this.items.length ? { digest: this.items.map((item) => item.blob_id).join() } : null;
  }

  change() {
    const { pick } = this;
    const kind = pick(10);
    if (kind === 0) this.items = this.#past[pick(this.#past.length)];
    else if (kind === 1) this.alternatives = { [`t${pick(this.#nextId)}`]: 1 + pick(3) };
    else {
      if (kind === 2) this.items = this.items.slice(0, pick(this.items.length));
      this.items = [...this.items, this.#item()];
    }
    this.#past.push(this.items);
  }

  #item() {
    const id = this.#nextId++;
    const clears = this.pick(25) === 0;
    // Few contents and no ids, so that equal messages meet.
    const entry = () => ({
      thread_ts: `t${id}`,
      message_type: this.pick(2) ? "user" : "agent",
      content: this.pick(2),
    });
    const item = { blob_id: id, clears, entries: Array.from({ length: this.pick(4) }, entry) };
    const standing = this.messages();
    if (standing.length === 0 || this.pick(4) > 0) return item;
    const edit = () => {
      const index = this.pick(standing.length);
      const { alternative_count, ...message } = standing[index];
      return { index, entry: { ...message, content: this.pick(3) } };
    };
    return { ...item, edits: Array.from({ length: 1 + this.pick(2) }, edit) };
  }

  /** The update for a cursor, in parts of any size. Now and then it starts over, as after a restore. */
  update(cursor) {
    const held = this.pick(15) === 0 ? [] : (cursor?.digest.split(",") ?? []);
    let keep = 0;
    while (keep < this.items.length && String(this.items[keep].blob_id) === held[keep]) keep++;
    const rest = structuredClone(this.items.slice(keep));
    const parts = [];
    do parts.push({ items: rest.splice(0, 1 + this.pick(4)), more: rest.length > 0 });
    while (rest.length > 0);
    parts[0].keep = keep;
    parts[this.pick(parts.length)].alternatives = this.alternatives;
    parts.at(-1).cursor = this.cursor;
    return parts;
  }

  messages() {
    let messages = [];
    for (const { clears, entries, edits = [] } of this.items) {
      for (const { index, entry } of edits) messages[index] = entry;
      messages = [...(clears ? [] : messages), ...entries];
    }
    const counted = (entry) => ({ ...entry, alternative_count: this.alternatives[entry.thread_ts] ?? 0 });
    return messages.map((entry) => (entry.message_type === "user" ? counted(entry) : entry));
  }
}

function applyParts(sync, parts) {
  return parts.reduce((draft, part) => extend(draft, part, foldedSteps(part)), begin(sync, parts[0].keep));
}

const ids = (steps) =>
  steps
    .slice()
    .map((step) => step.item.blob_id)
    .join();

describe("sync", () => {
  test("tabs that lag, lose updates halfway, reload and share one copy all end with the server's history", () => {
    for (let seed = 1; seed <= 150; seed++) {
      const pick = picker(seed);
      const server = new Model(pick);
      const tabs = [0, 1, 2].map(() => ({
        sync: EMPTY_SYNC,
        saved: EMPTY_SYNC,
        messages: [],
        layout: new MessageList(),
      }));
      let copy = { sync: EMPTY_SYNC, trail: [] };

      for (let turn = 0; turn < 100; turn++) {
        const where = `seed ${seed}, turn ${turn}`;
        const tab = tabs[pick(tabs.length)];
        const action = pick(12);
        if (action < 5) {
          server.change();
        } else if (action < 8) {
          const parts = server.update(tab.sync.cursor);
          tab.sync = finish(applyParts(tab.sync, parts), parts.at(-1));
          const before = tab.messages;
          tab.messages = tab.layout.update(tab.sync, before);
          expect(tab.messages, where).toEqual(server.messages());
          const { bytes, edits } = History.of(tab.sync.steps.slice());
          expect(tab.sync.steps, where).toMatchObject({ bytes, edits });
          expectIdentityKept(before, tab.messages, where);
        } else if (action < 10) {
          const { keep, trail } = planSave(copy.trail, tab.saved, tab.sync);
          const steps = copy.sync.steps.cut(keep).concat(structuredClone(tab.sync.steps.slice(keep)));
          copy = { sync: { ...tab.sync, steps }, trail };
          tab.saved = tab.sync;
          expect(ids(steps), where).toBe(tab.sync.cursor?.digest ?? "");
        } else if (action < 11) {
          applyParts(tab.sync, server.update(tab.sync.cursor).slice(0, 1));
          expect(ids(tab.sync.steps), where).toBe(tab.sync.cursor?.digest ?? "");
        } else {
          tab.sync = tab.saved = {
            ...copy.sync,
            steps: History.of(structuredClone(copy.sync.steps.slice())),
          };
          tab.messages = [];
        }
      }
    }
  });

  /** No object appears twice, and none is new while an equal old one went unused. */
  function expectIdentityKept(before, after, where) {
    expect(new Set(after).size, where).toBe(after.length);
    const dropped = before
      .filter((message) => !after.includes(message))
      .map((message) => JSON.stringify(message));
    const remade = after.filter(
      (message) => !before.includes(message) && dropped.includes(JSON.stringify(message)),
    );
    expect(remade, where).toEqual([]);
  }

  test.each([1, -1, 0.5, Number.NaN])("an update that keeps %s of no steps is refused", (keep) => {
    expect(begin(EMPTY_SYNC, keep)).toBeUndefined();
  });

  test("a new message makes the layout read none of the earlier ones", () => {
    let reads = 0;
    const watched = (target) =>
      new Proxy(target, {
        get(_, field) {
          reads++;
          return target[field];
        },
      });
    const step = (id) => watched({ item: { entries: [watched({ thread_ts: `t${id}`, content: id })] } });
    const readsAt = (length) => {
      const [layout, alternatives] = [new MessageList(), {}];
      const steps = Array.from({ length }, (_, id) => step(id));
      const before = layout.update({ steps, alternatives }, []);
      reads = 0;
      const after = layout.update({ steps: [...steps, step(length)], alternatives }, before);
      expect(after).toHaveLength(length + 1);
      return reads;
    };
    expect(readsAt(1000)).toBe(readsAt(10));
  });

  test("a checkpoint named like a property of Object has no alternatives", () => {
    const steps = [{ item: { entries: [{ thread_ts: "constructor", message_type: "user" }] } }];
    expect(new MessageList().update({ steps, alternatives: {} }, [])[0].alternative_count).toBe(0);
  });
});

describe("delays", () => {
  test("retries double up to 15 s, and half of each is random", () => {
    expect([0, 1, 2, 5, 2000].map((failures) => retryDelay(failures, 1))).toEqual([
      500, 1000, 2000, 15_000, 15_000,
    ]);
    expect([0, 5].map((failures) => retryDelay(failures, 0))).toEqual([250, 7500]);
  });

  test("a token is renewed after two thirds of its time, within what a timer can count", () => {
    const token = (exp) =>
      `h.${Buffer.from(JSON.stringify({ note: "???>>>", exp })).toString("base64url")}.s`;
    const delays = [token(1090), token(1001), token(1e10), token(999), token(), "service-token"].map((each) =>
      renewalDelay(each, 1_000_000),
    );
    expect(delays).toEqual([60_000, 1000, 86_400_000, undefined, undefined, undefined]);
  });
});
