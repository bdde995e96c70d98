// The server's bundle gives markdown-it this in place of the package `entities`, whose table of
// names would be a seventh of the first paint's script. The browser has the same table.

const COMMON = new Map(
  Object.entries({ "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&semi;": ";" }),
);

/** The character that one reference such as `&copy;` names, or the text as it is. */
export function decodeHTMLStrict(reference: string): string {
  const common = COMMON.get(reference);
  if (common || !/^&\w+;$/.test(reference)) return common ?? reference;
  try {
    const decoded = new DOMParser().parseFromString(`<body>${reference}`, "text/html").body.textContent;
    // HTML also decodes a known start, such as the "&not" of "&nothing;". Markdown does not.
    return decoded.endsWith(";") ? reference : decoded;
  } catch {
    return reference; // The page requires Trusted Types.
  }
}
