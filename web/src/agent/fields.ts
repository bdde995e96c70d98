// Reading values that may have any shape.

export type Fields = Record<string, unknown>;

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function fieldsOf(value: unknown): Fields {
  return isFields(value) ? value : {};
}

/**
 * For the paths that every turn takes. In Node.js 20, a literal that begins with a spread and then adds fields takes fifty
 * times as long, and gives each object a shape of its own, which slows all code that reads it.
 */
export function merged<First extends object, Second extends object>(
  first: First,
  second: Second,
): Omit<First, keyof Second> & Second {
  return Object.assign({}, first, second);
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
