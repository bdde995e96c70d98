// Most of a long thread's state is a list that only grows, and serializing it costs a hundred times what copying or
// comparing it does. So the saver keeps copies of a list's items, which no graph gets to change.
import { BaseMessage } from "@langchain/core/messages";
import type { SerializerProtocol } from "@langchain/langgraph-checkpoint";
import { type Fields, merged } from "../agent/fields.ts";
import { parsed, type StoredValue } from "./baselines.ts";
import { decode, isDefault } from "./codec.ts";
import { MAX_DEPTH } from "./json.ts";
import { shareDigest } from "./messages.ts";

/** Undefined unless the items are made of messages, plain objects, lists and primitives alone. */
export function copyOf(items: readonly unknown[]): unknown[] | undefined {
  try {
    return copy(items, 0) as unknown[];
  } catch {
    return undefined;
  }
}

function copy(value: unknown, depth: number): unknown {
  if (typeof value !== "function" && (typeof value !== "object" || value === null)) return value;
  const prototype = Object.getPrototypeOf(value);
  const isPlain = prototype === Object.prototype || prototype === Array.prototype;
  if (depth > MAX_DEPTH || !(isPlain || BaseMessage.isInstance(value))) throw new TypeError("no plain value");
  if (Array.isArray(value)) return value.map((item) => copy(item, depth + 1));
  const made: Fields = isPlain ? { ...value } : Object.assign(Object.create(prototype), value);
  for (const key of Object.keys(made)) made[key] = copy(made[key], depth + 1);
  return made;
}

/** Whether a list begins with items that would be serialized as these copies are. */
export function startsWith(list: unknown[], copies: readonly unknown[]): boolean {
  return list.length >= copies.length && copies.every((item, index) => isSame(item, list[index]));
}

function isSame(copied: unknown, value: unknown): boolean {
  if (typeof copied !== "object" || copied === null || typeof value !== "object" || value === null)
    return copied === value;
  if (Object.getPrototypeOf(copied) !== Object.getPrototypeOf(value)) return false;
  if (Array.isArray(copied))
    return copied.length === (value as unknown[]).length && startsWith(value as unknown[], copied);
  const [keys, others] = [Object.keys(copied), Object.keys(value)];
  return (
    keys.length === others.length &&
    keys.every(
      (key, index) => key === others[index] && isSame((copied as Fields)[key], (value as Fields)[key]),
    )
  );
}

/** The copies of a list as the serializer reads it, if they are up to date. */
export function loadedItems({ texts, loaded }: StoredValue): readonly unknown[] | undefined {
  return loaded?.texts === texts.length ? loaded.items : undefined;
}

/** A value for a graph to have, and what to keep of it. Of a list, only what is new since its last load is decoded. */
export async function load(serde: SerializerProtocol, stored: StoredValue): Promise<[unknown, StoredValue]> {
  const { texts, loaded = { items: [], texts: 0 } } = stored;
  if (!isDefault(serde) || !texts[0]?.startsWith("[")) return [await decode(serde, parsed(stored)), stored];
  const added = (
    await Promise.all(texts.slice(loaded.texts).map((text) => serde.loadsTyped("json", text)))
  ).flat();
  const items = loaded.items.concat(added);
  const value = copyOf(items);
  if (!value) return [copyOf(loaded.items)?.concat(added), stored];
  for (const [index, item] of items.entries()) shareDigest(item, value[index]);
  return [value, merged(stored, { loaded: { items, texts: texts.length } })];
}
