// A call's arguments as fields, so that a text of many lines is read and edited as one, and not as a JSON string.
import { parseExact } from "../client/json.ts";
import { isFields, textOf } from "./values.ts";

export interface Argument {
  /** The keys and indexes that lead to it. */
  readonly path: readonly string[];
  readonly value: unknown;
}

const MAX_DEPTH = 8;

function childrenOf(value: unknown): [string, unknown][] {
  return isFields(value) || Array.isArray(value) ? Object.entries(value) : [];
}

export function hasLines(value: unknown, depth = 0): boolean {
  if (typeof value === "string") return value.includes("\n");
  return depth < MAX_DEPTH && childrenOf(value).some(([, child]) => hasLines(child, depth + 1));
}

/** An object or a list is taken apart only if a text in it has lines. */
export function argumentsOf(args: unknown, path: readonly string[] = []): Argument[] {
  return childrenOf(args).flatMap(([key, value]) =>
    typeof value !== "string" && hasLines(value, path.length + 1)
      ? argumentsOf(value, [...path, key])
      : { path: [...path, key], value },
  );
}

export function nameOf({ path }: Argument): string {
  return path.join(".");
}

export function textOfArgument({ value }: Argument): string {
  return textOf(value ?? "null");
}

/** The value that the user has typed for an argument, which keeps its type. Throws for JSON that is not valid. */
export function readArgument({ value }: Argument, text: string): unknown {
  if (typeof value !== "string") return parseExact(text);
  // A text field turns every line's end into "\n".
  const hasOnlyCRLF = value.includes("\r\n") && !/(?<!\r)\n/.test(value);
  return hasOnlyCRLF ? text.replaceAll("\n", "\r\n") : text;
}

export function withArgument(args: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value;
  const entries = childrenOf(args).map(([name, child]) => [
    name,
    name === key ? withArgument(child, rest, value) : child,
  ]);
  return Array.isArray(args) ? entries.map(([, child]) => child) : Object.fromEntries(entries);
}
