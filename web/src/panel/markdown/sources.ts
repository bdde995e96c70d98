// Puts each citation's source into parsed Markdown, as a token of the type "source".
import type { Token } from "markdown-it";
import { fieldsOf, isSafeLink, oneLine, stringOf } from "../values.ts";
import type { Words } from "../words.ts";
import { parse } from "./parser.ts";

const LETTER = /[\p{L}\p{N}]/gu;
/** Not a full stop before a small letter, as in "e.g. this". OpenAI ends a cited sentence with a link in brackets. */
const SENTENCE_END = /[.!?؟।]+["'”’»)\]]*(?=\s+[^\s\p{Ll}]|\s*$)|[。！？]+[」』”）]*|^\)\.?/gu;

/** A paragraph, a heading or a table's row: its first line, and its text or cells. */
interface Block {
  readonly line: number;
  readonly inlines: Token[];
}

function tokenOf(type: string, content: string, info = ""): Token {
  return { type, content, info, nesting: 0 } as Token;
}

function blocksIn(tokens: readonly Token[]): Block[] {
  const blocks: Block[] = [];
  let line = 0;
  for (const token of tokens) {
    line = token.map?.[0] ?? line;
    if (!token.children) continue;
    if (blocks.at(-1)?.line !== line) blocks.push({ line, inlines: [] });
    blocks.at(-1)?.inlines.push(token);
  }
  return blocks;
}

function lettersIn({ type, content }: Token): RegExpExecArray[] {
  return type === "source" ? [] : [...content.matchAll(LETTER)];
}

/** Parsing keeps no offsets, so a place in a block is known by the number of letters that show before it. */
function countLetters(markdown: string): number {
  const children = parse(markdown.trimStart()).flatMap((token) => token.children ?? []);
  return children.reduce((sum, child) => sum + lettersIn(child).length, 0);
}

/** Puts `source` where the sentence that holds the block's letter number `letters` ends, outside any markup. */
function insert({ inlines }: Block, letters: number, source: Token): void {
  let left = letters;
  for (const inline of inlines) {
    const children = inline.children ?? [];
    let depth = 0;
    let hasEnded = false;
    let at = 0;
    for (; at < children.length && !(hasEnded && depth === 0); at++) {
      const child = children[at] as Token;
      if (left <= 0 && depth === 0 && child.tag === "br") break;
      const own = lettersIn(child);
      SENTENCE_END.lastIndex = own[left - 1]?.index ?? 0;
      left -= own.length;
      depth += child.nesting;
      if (left > 0 || child.type !== "text" || !SENTENCE_END.test(child.content)) continue;
      hasEnded = true;
      const rest = depth === 0 && child.content.slice(SENTENCE_END.lastIndex);
      if (!rest) continue;
      child.content = child.content.slice(0, -rest.length);
      children.splice(at + 1, 0, tokenOf("text", rest));
    }
    if (left > 0 && inline !== inlines.at(-1)) continue;
    insertOnce(children, at, source);
    return;
  }
}

/** Adds `source` after the sources that stand at this place, unless it is among them. */
function insertOnce(children: Token[], place: number, source: Token): void {
  let at = children.findLastIndex(({ type }, index) => index < place && type !== "source") + 1;
  for (; children[at]?.type === "source"; at++) {
    if (children[at]?.info === source.info && children[at]?.content === source.content) return;
  }
  children.splice(at, 0, source);
}

/** `tokens` are those of `shown`, the start of `whole`. A citation that ends past it waits for "Show all". */
export function addSources(
  tokens: Token[],
  { shown, whole }: { shown: string; whole: string },
  citations: unknown,
  words: Words,
): void {
  if (!Array.isArray(citations)) return;
  const blocks = blocksIn(tokens);
  const codePoints = [...shown];
  for (const citation of citations.map(fieldsOf)) {
    const end = typeof citation.end === "number" ? citation.end : whole.length;
    if (shown !== whole && end > codePoints.length) continue;
    const url = stringOf(citation.url);
    const host = isSafeLink(url) ? url.split(/[/?#]/)[2] : url;
    const source = tokenOf("source", oneLine(stringOf(citation.title) || host || words.source, 80), url);

    const lines = codePoints.slice(0, end).join("").trimEnd().split("\n");
    const block = blocks.findLast(({ line }) => line < lines.length);
    if (block) insert(block, countLetters(lines.slice(block.line).join("\n")), source);
    else tokens.push(source);
  }
}
