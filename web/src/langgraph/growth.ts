// Tells whether a value only grew, from a fingerprint of its earlier JSON text. Text is compared, not
// objects, because graphs change messages in place.
import { createHash } from "node:crypto";
import type { Blob } from "./api.ts";

export interface Fingerprint {
  isList: boolean;
  /** Of the text, less a list's closing bracket: that much is a prefix of any list that extends it. */
  length: number;
  digest: string;
  /** An object's members, in order. Only a channel's own value has them, as the server merges one level. */
  members?: [key: string, value: Fingerprint][];
}

/** What the server must fold into the earlier value to get the new one. */
interface Change {
  action: Blob["step_action"];
  text: Buffer;
}

const [OPEN_LIST, OPEN_OBJECT, COMMA] = Buffer.from("[{,");

export function fingerprint(text: Buffer): Fingerprint {
  const whole = flatFingerprint(text);
  if (text[0] !== OPEN_OBJECT) return whole;
  whole.members = membersOf(text).map(([key, value]) => [key, flatFingerprint(value)]);
  return whole;
}

/** `spellings` are fingerprints of the one earlier value, and `after` that of `text`. Undefined if unchanged. */
export function changeSince(spellings: Fingerprint[], after: Fingerprint, text: Buffer): Change | undefined {
  if (spellings.some((before) => isSame(before, after))) return undefined;
  for (const before of spellings) {
    const delta = before.members && after.members ? addedMembers(before, text) : addedItems(before, text);
    if (delta) return { action: "conversation", text: delta };
  }
  return { action: "compaction", text };
}

/** Folds a delta of `changeSince` into the earlier value as the server does. Both are parsed, and `value` changes. */
export function applyDelta(value: unknown, delta: unknown): unknown {
  if (Array.isArray(delta)) return extended(value, delta);
  const members = new Map(Object.entries(value as object));
  for (const [key, member] of Object.entries(delta as object))
    members.set(key, extended(members.get(key), member));
  return Object.fromEntries(members);
}

function extended(value: unknown, addition: unknown): unknown {
  if (!Array.isArray(value) || !Array.isArray(addition)) return addition;
  for (const item of addition) value.push(item);
  return value;
}

function flatFingerprint(text: Buffer): Fingerprint {
  const isList = text[0] === OPEN_LIST;
  const length = isList ? text.length - 1 : text.length;
  return { isList, length, digest: digestOf(text, length) };
}

/** A text that is shorter than a hash stands for itself. */
function digestOf(text: Buffer, length: number): string {
  if (length < 32) return text.toString("latin1", 0, length);
  return createHash("sha256").update(text.subarray(0, length)).digest("base64");
}

function isSame(a: Fingerprint, b: Fingerprint): boolean {
  return a.isList === b.isList && a.digest === b.digest;
}

function membersOf(text: Buffer): [string, Buffer][] {
  const object = JSON.parse(text.toString()) as object;
  return Object.entries(object).map(([key, value]) => [key, Buffer.from(JSON.stringify(value))]);
}

function addedItems(before: Fingerprint, text: Buffer): Buffer | undefined {
  if (!before.isList || text[0] !== OPEN_LIST) return undefined;
  if (before.length === "[".length) return text;
  if (text[before.length] !== COMMA || digestOf(text, before.length) !== before.digest) return undefined;
  return Buffer.concat([Buffer.from("["), text.subarray(before.length + 1)]);
}

/**
 * An object grew if it gained a key or one of its lists gained items; other members may be replaced along
 * the way. A delta can neither drop or move a key nor replace one list by another, which it would extend.
 */
function addedMembers({ members: earlier = [] }: Fingerprint, text: Buffer): Buffer | undefined {
  const members = membersOf(text);
  if (earlier.some(([key], position) => members[position]?.[0] !== key)) return undefined;
  let grew = members.length > earlier.length;
  const delta: string[] = [];
  for (const [position, [key, value]] of members.entries()) {
    const before = earlier[position]?.[1];
    if (before && isSame(before, flatFingerprint(value))) continue;
    const extendsList = before?.isList && value[0] === OPEN_LIST;
    const addition = extendsList ? addedItems(before, value) : value;
    if (!addition) return undefined;
    if (extendsList) grew = true;
    delta.push(`${JSON.stringify(key)}:${addition}`);
  }
  return grew ? Buffer.from(`{${delta.join(",")}}`) : undefined;
}
