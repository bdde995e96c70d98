import type { Token } from "markdown-it";
import type { Words } from "../words.ts";
import { imageLabel } from "./elements.ts";
import { codeOf, isCode } from "./parser.ts";

/** Stands between two blocks, so that no phrase is found across them. Markdown never holds it. */
export const BLOCK_END = "\0";

/** The text that a reader sees of parsed Markdown. By default a formula's is its source. */
export function plainText(
  tokens: readonly Token[],
  words: Words,
  textOfFormula = (token: Token) => token.content.trim(),
): string {
  function textOfToken(token: Token): string {
    if (isCode(token)) return codeOf(token) + BLOCK_END;
    switch (token.type) {
      case "inline":
        return (token.children ?? []).map(textOfToken).join("") + BLOCK_END;
      case "image":
        return imageLabel(token, words);
      case "softbreak":
      case "hardbreak":
        return "\n";
      case "formula":
        return BLOCK_END + textOfFormula(token) + BLOCK_END;
      case "source":
        return BLOCK_END + token.content + BLOCK_END;
      case "task":
        return "";
      default:
        return token.content;
    }
  }
  return tokens.map(textOfToken).join("");
}
