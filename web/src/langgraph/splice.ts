// A value as new text plus references into values that the server holds.

/** Shorter text is cheaper to send than to refer to. */
const MIN_REFERENCE_LENGTH = 48;

type Key = string | number;

/** Literal JSON text, or a reference: to one value, or to `count` items or members from that one on. */
export type Part = string | { path: Key[]; count?: number };

/** A JSON value. Values with the same text have the same `id`, in either tree. */
interface Node {
  id: number;
  value: unknown;
  /** Of its text, roughly. */
  length: number;
  /** At the top, the channel's name if paths begin with that. */
  key: Key | undefined;
  parent: Node | undefined;
  position: number;
  children: Node[];
}

/** The parts whose text, joined, is `after`'s. Both are parsed JSON. The time is linear in their size. */
export function splice(before: unknown, after: unknown): Part[] {
  const splicer = new Splicer();
  splicer.add(before);
  return splicer.partsOf(after);
}

function outline(value: unknown, key: Key | undefined, ids: Map<string, number>): Node {
  const node: Node = { id: 0, value, length: 0, key, parent: undefined, position: 0, children: [] };
  let signature: string;
  if (typeof value === "object" && value !== null) {
    const entries: [Key, unknown][] = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
    for (const [childKey, childValue] of entries) {
      const child = outline(childValue, childKey, ids);
      child.parent = node;
      child.position = node.children.length;
      node.children.push(child);
      node.length += lengthWithKey(child);
    }
    signature = (Array.isArray(value) ? "[" : "{") + node.children.map(signatureWithKey).join();
  } else {
    signature = typeof value === "string" ? `"${value}` : String(value);
    node.length = signature.length;
  }
  node.id = ids.get(signature) ?? ids.size;
  ids.set(signature, node.id);
  return node;
}

/** What goes before a value in its container: nothing in a list. */
function keyText({ key }: Node): string {
  return typeof key === "string" ? `${JSON.stringify(key)}:` : "";
}

function signatureWithKey(node: Node): string {
  return keyText(node) + node.id;
}

function lengthWithKey({ key, length }: Node): number {
  return length + 1 + (typeof key === "string" ? key.length + 3 : 0);
}

function pathOf(node: Node): Key[] {
  if (node.key === undefined) return [];
  return node.parent ? [...pathOf(node.parent), node.key] : [node.key];
}

export class Splicer {
  #parts: Part[] = [];
  readonly #ids = new Map<string, number>();
  readonly #byId = new Map<number, Node>();
  /** Items and members, where a run of them may start. */
  readonly #bySignature = new Map<string, Node>();

  /** Takes a value that may be referred to: a state's channel, or without a name the only one. */
  add(before: unknown, channel?: string): void {
    // Level by level, so that the shortest path to a text is the one that is kept.
    const queue = [outline(before, channel, this.#ids)];
    for (const node of queue) {
      if (!this.#byId.has(node.id)) this.#byId.set(node.id, node);
      if (node.length < MIN_REFERENCE_LENGTH) continue;
      for (const child of node.children) {
        const signature = signatureWithKey(child);
        if (!this.#bySignature.has(signature)) this.#bySignature.set(signature, child);
        queue.push(child);
      }
    }
  }

  partsOf(after: unknown): Part[] {
    this.#parts = [];
    this.#write(outline(after, undefined, this.#ids));
    return this.#parts;
  }

  #write(node: Node): void {
    const held = node.length >= MIN_REFERENCE_LENGTH ? this.#byId.get(node.id) : undefined;
    if (held) {
      this.#parts.push({ path: pathOf(held) });
    } else if (node.length < MIN_REFERENCE_LENGTH || node.children.length === 0) {
      this.#writeText(JSON.stringify(node.value));
    } else {
      this.#writeText(Array.isArray(node.value) ? "[" : "{");
      this.#writeChildren(node.children);
      this.#writeText(Array.isArray(node.value) ? "]" : "}");
    }
  }

  #writeChildren(children: Node[]): void {
    // Where the children stand in the earlier value if those since the last run were only replaced.
    let expected: Node | undefined;
    for (let position = 0; position < children.length; ) {
      const child = children[position] as Node;
      if (position > 0) this.#writeText(",");
      const run = runFrom(expected, children, position) ?? this.#findRun(children, position);
      if (run) {
        this.#parts.push({ path: pathOf(run.start), count: run.count });
      } else {
        this.#writeText(keyText(child));
        this.#write(child);
      }
      const [start, count] = run ? [run.start, run.count] : [expected, 1];
      expected = start?.parent?.children[start.position + count];
      position += count;
    }
  }

  #findRun(children: Node[], position: number): Run | undefined {
    return runFrom(this.#bySignature.get(signatureWithKey(children[position] as Node)), children, position);
  }

  #writeText(text: string): void {
    const last = this.#parts.length - 1;
    if (typeof this.#parts[last] === "string") this.#parts[last] += text;
    else this.#parts.push(text);
  }
}

interface Run {
  start: Node;
  count: number;
}

/** The siblings from `start` on that `children` repeat from `position` on, if they are worth a reference. */
function runFrom(start: Node | undefined, children: Node[], position: number): Run | undefined {
  if (!start?.parent) return undefined;
  let [count, length] = [0, 0];
  for (; ; count++) {
    const [held, child] = [start.parent.children[start.position + count], children[position + count]];
    if (!held || !child || held.id !== child.id || keyText(held) !== keyText(child)) break;
    length += lengthWithKey(child);
  }
  return length >= MIN_REFERENCE_LENGTH ? { start, count } : undefined;
}
