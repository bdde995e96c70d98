// Finds TeX between $…$, $$…$$, \(…\) and \[…\], and leaves prices and shell variables alone.
import type { MarkdownIt, StateBlock, StateInline } from "markdown-it";

/** Longer text is not taken for a formula, which bounds the search for its end. */
const MAX_LENGTH = 4000;

/** By opener. Each pattern gives up at the next opener, so that many open formulas take linear time. */
const PAIRS: Readonly<Record<string, RegExp>> = {
  $$: /^\$\$((?:[^\\`$]|\\[\s\S]|\$(?!\$))+)\$\$/,
  "\\[": /^\\\[((?:[^\\`]|\\[^[\]])+)\\\]/,
  "\\(": /^\\\(((?:[^\\`]|\\[^()])+)\\\)/,
};

/** The TeX of a formula between single dollars that starts at `text[0]`. */
function betweenDollars(text: string, previous: string): string | undefined {
  const match = text.match(/^\$((?:[^$\\`\n]|\\.)+)\$/);
  const tex = match?.[1];
  if (!tex || /[a-z\d]/i.test(previous)) return undefined;
  const following = text.slice(match[0].length, match[0].length + 4);
  // "$5-$10" and "$HOME/$USER", but not "the $n$th".
  if (/^[\w{(]/.test(following) && !/^(th|st|nd|rd|s)\b/.test(following)) return undefined;
  // "$5 or 10$".
  if (/^[\d.,]+ [a-z]{2,} [\d.,]+$/.test(tex)) return undefined;
  // "$5 or 10 $", but not "$ x^2 $".
  const isPadded = /^\s.*[\\^_=].*\s$/.test(tex);
  return tex === tex.trim() || isPadded ? tex : undefined;
}

function betweenPair(text: string, opener: string): string | undefined {
  const tex = PAIRS[opener]?.exec(text)?.[1];
  if (!tex?.trim()) return undefined;
  // "rated $$ or $$$" and "$$5 or $$10".
  if (opener === "$$" && /^\s?[^\\^_=]*\s$/.test(tex) && /[$\d]/.test(text[tex.length + 4] ?? ""))
    return undefined;
  // "\[1\]" and "\[see below\]" are brackets that their writer escaped.
  return opener === "\\[" && /^(\d+|[a-z]{3}[a-z ]*)$/i.test(tex) ? undefined : tex;
}

function inlineFormula(state: StateInline, silent: boolean): boolean {
  const { src, pos, posMax } = state;
  const pair = src.slice(pos, pos + 2);
  const opener = Object.hasOwn(PAIRS, pair) ? pair : "$";
  if (!pair.startsWith(opener)) return false;
  const text = src.slice(pos, Math.min(posMax, pos + MAX_LENGTH));
  const tex = opener === "$" ? betweenDollars(text, src[pos - 1] ?? "") : betweenPair(text, opener);
  if (tex === undefined) return false;
  if (!silent) Object.assign(state.push("formula", "", 0), { content: tex, markup: opener });
  state.pos += tex.length + 2 * opener.length;
  return true;
}

/** A formula on lines of its own, which would otherwise be read as lists and headings. */
function blockFormula(state: StateBlock, first: number, end: number, silent: boolean): boolean {
  const lineAt = (line: number) =>
    state.src.slice((state.bMarks[line] ?? 0) + (state.tShift[line] ?? 0), state.eMarks[line]).trimEnd();
  let text = lineAt(first);
  const opener = text.slice(0, 2);
  if (opener !== "$$" && opener !== "\\[") return false;
  const delimiter = opener === "$$" ? /\$\$/ : /^\\\[|\\\]/;
  let isOpen = !delimiter.test(text.slice(2));
  let next = first + 1;
  while (isOpen && next < end && text.length < MAX_LENGTH) {
    const line = lineAt(next++);
    isOpen = !delimiter.test(line);
    text += `\n${line}`;
  }

  const isArriving = isOpen && state.env.streaming && next === state.lineMax;
  const tex = isArriving ? text.slice(2) : betweenPair(text, opener);
  if (tex === undefined || (!isArriving && text.length > tex.length + 4)) return false;
  if (silent) return true;
  Object.assign(state.push("formula", "", 0), { content: tex, markup: opener, map: [first, next] });
  state.line = next;
  return true;
}

export function formulaSyntax(parser: MarkdownIt): void {
  parser.inline.ruler.after("text", "formula", inlineFormula);
  parser.block.ruler.after("code", "formula", blockFormula, { alt: ["paragraph", "blockquote", "list"] });
}
