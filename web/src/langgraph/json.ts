// Values as JSON, where a serializer's care would cost many times the work.
import type { Fields } from "../agent/fields.ts";

/** A value that nests deeper may have a cycle. */
export const MAX_DEPTH = 64;

/** Whether a value is made of nothing but what JSON.parse gives. */
export function isJson(value: unknown, depth = 0): boolean {
  if (typeof value !== "object")
    return typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
  if (value === null) return true;
  if (depth > MAX_DEPTH) return false;
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Array.prototype) {
    for (const item of value as unknown[]) if (!isJson(item, depth + 1)) return false;
    return true;
  }
  // LangGraph takes any object with an `lg_name` for one of its own.
  if (prototype !== Object.prototype || "lg_name" in value) return false;
  for (const key in value) if (!isJson((value as Fields)[key], depth + 1)) return false;
  return true;
}

/** Bytes become base64. Undefined for a value that has a cycle. */
export function toJson(value: unknown): string | undefined {
  if (isJson(value)) return JSON.stringify(value);
  try {
    return JSON.stringify(value, function (this: Fields, key, inner) {
      if (this[key] instanceof Uint8Array) return Buffer.from(this[key]).toString("base64");
      return typeof inner === "bigint" ? String(inner) : inner;
    });
  } catch {
    return undefined;
  }
}

const EMPTY = new Set([undefined, "{}", "[]", "null", "false"]);

/** A copy that is plain JSON, without members that are empty. */
export function plain(fields: Fields): Fields {
  const copy: Fields = {};
  for (const name in fields) {
    const value = fields[name];
    if (typeof value === "string" || value === true) copy[name] = value;
    else if (value !== undefined && value !== false) {
      const json = toJson(value);
      if (!EMPTY.has(json)) copy[name] = JSON.parse(json as string);
    }
  }
  return copy;
}
