/** Proposed for ES2026, and in every current browser. Older ones round large numbers, as JSON.parse does. */
const exactJSON = JSON as {
  rawJSON?(text: string): unknown;
  parse(
    text: string,
    reviver: (key: string, value: unknown, context: { source: string }) => unknown,
  ): unknown;
};

/** A double holds any 15 digits. This also matches inside strings, which costs only time. */
const LONG_NUMBER = /[:,[]\s*-?\d(?:[\d.]{15}|[\d.]*[eE])/;

/** Like JSON.parse, but a number that a double would change becomes a `JSON.rawJSON` value. */
export function parseExact<T>(text: string): T {
  const { rawJSON } = exactJSON;
  if (!rawJSON || !LONG_NUMBER.test(text)) return JSON.parse(text);
  return exactJSON.parse(text, (_key, value, { source }) =>
    typeof value === "number" && magnitude(source) !== magnitude(String(value)) ? rawJSON(source) : value,
  ) as T;
}

/** One spelling for each decimal magnitude: "1.50e3" and "1500" both give "15e4". */
function magnitude(number: string): string {
  const [mantissa = "", exponent = "0"] = number.replace("-", "").split(/e/i);
  const [whole = "", fraction = ""] = mantissa.split(".");
  const digits = whole + fraction;
  const first = digits.search(/[^0]/);
  if (first < 0) return "0";
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return `${digits.slice(first, end)}e${whole.length - first + Number(exponent)}`;
}

export function equalJSON(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (!isContainer(a) || !isContainer(b) || Array.isArray(a) !== Array.isArray(b)) return false;
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length &&
    keys.every((key) => Object.hasOwn(b, key) && equalJSON(a[key], b[key]))
  );
}

function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

const encoder = new TextEncoder();

export function byteLength(text: string): number {
  return encoder.encode(text).length;
}
