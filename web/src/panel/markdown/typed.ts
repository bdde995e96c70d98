// What a person typed has only its code marked up: their `__init__` and `2*3*4` are not emphasis.
import type { Words } from "../words.ts";
import { codeBlock, uncutCode } from "./code-block.ts";
import { create } from "./elements.ts";

const CODE =
  /(?:\r?\n)?^ {0,3}(?<fence>```+(?!`)|~~~+(?!~))(?<info>[^`\n]*)\n(?<block>[\s\S]*?)(?:\r?\n {0,3}\k<fence>[ \t]*$(?:\r?\n)?|(?![\s\S]))|`(?<inline>[^`\n]+)`/gm;

interface TypedPiece {
  readonly kind: "text" | "inline" | "block";
  readonly text: string;
  readonly language?: string;
}

/** A fence that is never closed runs to the end. */
export function piecesOf(text: string): TypedPiece[] {
  const pieces: TypedPiece[] = [];
  let end = 0;
  for (const { index, groups = {}, 0: found } of text.matchAll(CODE)) {
    const { info = "", block, inline = "" } = groups;
    pieces.push(
      { kind: "text", text: text.slice(end, index) },
      block === undefined
        ? { kind: "inline", text: inline }
        : { kind: "block", text: block, language: info.trim() },
    );
    end = index + found.length;
  }
  return [...pieces, { kind: "text", text: text.slice(end) }];
}

/** `shown` is the start of `whole`. */
export function typedText(shown: string, whole: string, words: Words): HTMLElement {
  const element = create("div", "prose typed");
  element.dir = "auto";
  const nodes = piecesOf(shown).map(({ kind, text, language = "" }, at) => {
    if (kind !== "block") return kind === "text" ? text : create("code", "", text);
    const block = codeBlock(text, language, words);
    if (shown !== whole) uncutCode.set(block, () => piecesOf(whole)[at]?.text);
    return block;
  });
  for (const node of nodes) element.append(node);
  return element;
}
