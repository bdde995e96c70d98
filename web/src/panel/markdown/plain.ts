import type { Token } from "markdown-it";
import type { Words } from "../words.ts";
import { imageLabel } from "./elements.ts";
import { codeOf, isCode, parse } from "./parser.ts";

/** Stands between two blocks, so that no phrase is found across them. Markdown never holds it. */
export const BLOCK_END = "\0";

function textOfToken(token: Token, words: Words): string {
  if (isCode(token)) return codeOf(token) + BLOCK_END;
  switch (token.type) {
    case "inline":
      return (token.children ?? []).map((child) => textOfToken(child, words)).join("") + BLOCK_END;
    case "image":
      return imageLabel(token, words);
    case "softbreak":
    case "hardbreak":
      return "\n";
    case "formula":
      return BLOCK_END;
    case "task":
      return "";
    default:
      return token.content;
  }
}

/** The text that a reader sees of some Markdown, without its formulas. */
export function plainText(markdown: string, words: Words): string {
  return parse(markdown)
    .map((token) => textOfToken(token, words))
    .join("");
}
