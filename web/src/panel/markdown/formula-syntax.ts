// Finds TeX between $…$, $$…$$, \(…\) and \[…\] or in an environment, and leaves prices and shell variables alone.
import type { MarkdownIt, StateBlock, StateInline, Token } from "markdown-it";

/** Longer text is not taken for a formula, which bounds the search for its end. */
const MAX_LENGTH = 4000;

/** By opener. Each pattern gives up at the next opener, so that many open formulas take linear time. */
const PAIRS: Readonly<Record<string, RegExp>> = {
  $$: /^\$\$((?:[^\\`$]|\\[\s\S]|\$(?!\$))+)\$\$/,
  "\\[": /^\\\[((?:[^\\`]|\\[^[\]])+)\\\]/,
  "\\(": /^\\\(((?:[^\\`]|\\[^()])+)\\\)/,
};

const CLOSERS: Readonly<Record<string, string>> = { "\\[": "\\]", "\\(": "\\)" };

/** The environments that hold mathematics. Others, such as `itemize`, stay text. */
const ENVIRONMENT =
  /^\\begin(\{(?:equation|align(?:ed|at)?|gather(?:ed)?|multline|split|array|d?cases|[pbvBV]?matrix)\*?\})/;

/** Only subscripts and superscripts, or a command at the start: neither a price nor a shell variable. */
const UNMISTAKABLE = /^(([_^](\d+|[a-z+*-]|\{[^{}]*\}))+$|[_^]\{.*\}$|[\d.]*([_^]\{?)?\\[a-z]{2})/i;

/** "$ x + y $", but not "5 $ + 3 $", "$ 5 or $ 10" or two shell prompts. */
function isPaddedFormula(tex: string, before: string, after: string): boolean {
  if (!/^\s.*\s$/.test(tex)) return false;
  if (tex.includes("\\")) return true;
  const endsPrice = /\d\s$/.test(before) && /\d\s$/.test(tex);
  const startsPrice = /^\s\d/.test(tex) && /^\s\d/.test(after);
  if (endsPrice || startsPrice) return false;
  const hasWords = /[a-z]{3}/i.test(tex.replace(/sin|cos|tan|log|exp|max|min/g, ""));
  return /[\^_=]/.test(tex) || (!hasWords && /^\s\d*[a-z]\s$|\S( ?[+*<>(] ?| [-/] )\S/i.test(tex));
}

/** The TeX of a formula between single dollars that starts at `text[0]`. */
function betweenDollars(text: string, before: string): string | undefined {
  const tex = text.match(/^\$((?:[^$\\`\n]|\\.)+)\$/)?.[1];
  if (!tex) return undefined;
  // "H$_2$O" and "3 $\mu$m".
  if (UNMISTAKABLE.test(tex) && tex === tex.trim()) return tex;
  if (/[a-z\d]$/i.test(before)) return undefined;
  const after = text.slice(tex.length + 2, tex.length + 6);
  // "$5-$10" and "$HOME/$USER", but not "the $n$th".
  if (/^[\w{(]/.test(after) && !/^(th|st|nd|rd|s)\b/.test(after)) return undefined;
  // "$5 or 10$".
  if (/^[\d.,]+ [a-z]{2,} [\d.,]+$/.test(tex)) return undefined;
  return tex === tex.trim() || isPaddedFormula(tex, before, after) ? tex : undefined;
}

/** The environment that starts at `text[0]`, with its `\begin` and `\end`. */
function environmentAt(text: string): string | undefined {
  const name = text.match(ENVIRONMENT)?.[1];
  const at = name ? text.indexOf(`\\end${name}`) : -1;
  const tex = at < 0 ? "" : `${text.slice(0, at)}\\end${name}`;
  return tex && !tex.includes("`") ? tex : undefined;
}

function betweenPair(text: string, opener: string): string | undefined {
  if (!opener) return environmentAt(text);
  const tex = PAIRS[opener]?.exec(text)?.[1];
  if (!tex?.trim()) return undefined;
  // "rated $$ or $$$" and "$$5 or $$10".
  if (opener === "$$" && /^\s?[^\\^_=]*\s$/.test(tex) && /[$\d]/.test(text[tex.length + 4] ?? ""))
    return undefined;
  // "\[1\]" and "\[see below\]" are brackets that their writer escaped.
  return opener === "\\[" && /^(\d+|[a-z]{3}[a-z ]*)$/i.test(tex) ? undefined : tex;
}

/** What opens a formula that starts with these two characters. An environment is its own opener, and gives "". */
function openerOf(pair: string): string | undefined {
  if (Object.hasOwn(PAIRS, pair)) return pair;
  if (pair === "\\b") return "";
  return pair[0] === "$" ? "$" : undefined;
}

function inlineFormula(state: StateInline, silent: boolean): boolean {
  const { src, pos, posMax } = state;
  const pair = src.slice(pos, pos + 2);
  const opener = openerOf(pair);
  if (opener === undefined) return false;
  const text = src.slice(pos, Math.min(posMax, pos + MAX_LENGTH));
  const tex =
    opener === "$" ? betweenDollars(text, src.slice(Math.max(0, pos - 2), pos)) : betweenPair(text, opener);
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
  const environment = text.match(ENVIRONMENT)?.[1];
  const opener = environment ? "" : text.slice(0, 2);
  if (!environment && opener !== "$$" && opener !== "\\[") return false;
  // Another opener ends the search too.
  const ends = (line: string) =>
    environment ? line.includes(environment) : (opener === "$$" ? /\$\$/ : /^\\\[|\\\]/).test(line);
  let isOpen = !ends(text.slice(environment ? "\\begin{".length : 2));
  let next = first + 1;
  while (isOpen && next < end && text.length < MAX_LENGTH) {
    const line = lineAt(next++);
    isOpen = !ends(line);
    text += `\n${line}`;
  }

  const isArriving = isOpen && state.env.streaming && next === state.lineMax;
  const tex = isArriving ? text.slice(opener.length) : betweenPair(text, opener);
  if (tex === undefined || (!isArriving && text.length > tex.length + 2 * opener.length)) return false;
  if (silent) return true;
  Object.assign(state.push("formula", "", 0), { content: tex, markup: opener, map: [first, next] });
  state.line = next;
  return true;
}

/** A formula as it was written. */
export function sourceOf({ markup, content }: Token): string {
  return markup + content + (CLOSERS[markup] ?? markup);
}

export function formulaSyntax(parser: MarkdownIt): void {
  parser.inline.ruler.after("text", "formula", inlineFormula);
  parser.block.ruler.after("code", "formula", blockFormula, { alt: ["paragraph", "blockquote", "list"] });
}
