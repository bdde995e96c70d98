import MarkdownIt, { type StateBlock, type StateCore, type Token } from "markdown-it";
import cjkFriendly from "markdown-it-cjk-friendly";
import { isSafeLink } from "../values.ts";
import { formulaSyntax } from "./formula-syntax.ts";
import { literalText } from "./literal.ts";

/** A list takes two levels. Past `maxNesting`, markdown-it drops the rest of the text. */
const MAX_LEVEL = 60;

/** Closes the markup that is open at the end of a text that is still arriving. */
export type Mend = (inline: string) => string;

function textOfLine(state: StateBlock, line: number): string {
  return state.getLines(line, line + 1, state.blkIndent, false).trim();
}

/** Shows a line that is nested too deeply as a paragraph. */
function tooDeep(state: StateBlock, line: number): boolean {
  if (state.level < MAX_LEVEL) return false;
  state.push("paragraph_open", "p", 1);
  Object.assign(state.push("inline", "", 0), { content: textOfLine(state, line), children: [] });
  state.push("paragraph_close", "p", -1);
  state.line = line + 1;
  return true;
}

const [anyDefinition] = new MarkdownIt("zero").enable("reference").block.ruler.getRules("");

/**
 * To CommonMark, "[Alice]: Hello" and "[^1]: Smith" define links, and a definition is not shown. Here a line is
 * one only if it gives a web address to a label that the text uses.
 */
function usedDefinition(state: StateBlock, line: number, end: number, silent: boolean): boolean {
  const [, label, target = ""] = textOfLine(state, line).match(/^\[([^\]]+)\]:\s*<?(\S+)/) ?? [];
  if (!label || !isSafeLink(target)) return false;
  state.env.usedLabels ??= new Set(state.src.toLowerCase().match(/(?<=\[)[^[\]]+(?=\](?![:(]))/g));
  const isUsed = (state.env.usedLabels as Set<string>).has(label.toLowerCase());
  return isUsed && Boolean(anyDefinition?.(state, line, end, silent));
}

/** CommonMark counts on from a list's first number. A countdown, or answers to questions 2 and 5, keep theirs. */
function keepItemNumbers({ tokens }: StateCore): void {
  const previous = new Map<number, string>();
  for (const token of tokens) {
    if (token.type === "ordered_list_open") previous.delete(token.level + 1);
    if (token.type !== "list_item_open" || !token.info) continue;
    // "1." on every item asks for counting.
    if (token.info !== "1" || previous.get(token.level) !== "1") token.attrSet("value", token.info);
    previous.set(token.level, token.info);
  }
}

/** A bar inside code or a formula splits a table's cell, and cells past the header's would be dropped. */
function keepSurplusCells({ src, tokens }: StateCore): void {
  let lines: string[] | undefined;
  tokens.forEach(({ type, map }, start) => {
    if (type !== "tr_open" || !map) return;
    const cells: Token[] = [];
    for (let at = start + 2; tokens[at]?.type === "inline"; at += 3) cells.push(tokens[at] as Token);
    lines ??= src.split("\n");
    const line = (lines[map[0]] ?? "")
      .replace(/^[\s>]*\|?/, "")
      .trimEnd()
      .replace(/\|$/, "");
    if (tokens[start + 1]?.type !== "td_open" || line.replaceAll("\\|", "").split("|").length <= cells.length)
      return;
    const texts = line.match(/(?:\\.|`[^`]*`|\$[^\s$][^$]*\$(?!\d)|[^|])+/g) ?? [];
    cells.forEach((cell, column) => {
      const text = texts.slice(column, column === cells.length - 1 ? undefined : column + 1).join("|");
      cell.content = text.replaceAll("\\|", "|").trim();
    });
  });
}

function mendLastInline({ tokens, env }: StateCore): void {
  const mend = env.mend as Mend | undefined;
  const last =
    mend && tokens.findLast((token) => token.nesting === 0 && (token.content || token.type !== "inline"));
  if (mend && last?.type === "inline") last.content = mend(last.content);
}

/** A table's cell has no other way to break a line than `<br>`. A list item may start with a checkbox. */
function markBreaksAndTasks(state: StateCore): void {
  const token = (type: string, tag: string, content = "") =>
    Object.assign(new state.Token(type, tag, 0), { content });
  state.tokens.forEach((inline, at) => {
    const first = inline.children?.[0];
    if (!inline.children || !first) return;
    if (/^t[dh]_open/.test(state.tokens[at - 1]?.type ?? "")) {
      inline.children = inline.children.flatMap((child) => {
        if (child.type !== "text") return child;
        const lines = child.content.split(/<br ?\/?>/i);
        return lines.flatMap((line) => [token("hardbreak", "br"), token("text", "", line)]).slice(1);
      });
    } else if (
      state.tokens[at - 2]?.type === "list_item_open" &&
      first.type === "text" &&
      /^\[[ x]\] /i.test(first.content)
    ) {
      inline.children.unshift(token("task", "input", first.content[1]));
      first.content = first.content.slice(4);
      state.tokens[at - 2]?.attrSet("class", "task");
    }
  });
}

/** Decodes the letters of other scripts, and nothing that is invisible or could pass for another address. */
function readableURL(url: string): string {
  return url.replace(/(%[89a-f][\da-f])+/gi, (encoded) => {
    try {
      const letters = decodeURIComponent(encoded);
      return /^[\p{L}\p{M}]+$/u.test(letters) ? letters : encoded;
    } catch {
      return encoded;
    }
  });
}

const parser = new MarkdownIt({ html: false, linkify: true, maxNesting: MAX_LEVEL + 10 });
// Without a scheme, file names such as main.py would become links.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
// The elements decide instead, so that a refused link leaves its words and not its syntax.
parser.validateLink = () => true;
// The browser encodes an address itself.
parser.normalizeLink = (url) => url;
parser.normalizeLinkText = readableURL;
parser.use(cjkFriendly).use(literalText).use(formulaSyntax);
parser.block.ruler.before("table", "too_deep", tooDeep);
parser.block.ruler.at("reference", usedDefinition);
parser.core.ruler.before("inline", "item_numbers", keepItemNumbers);
parser.core.ruler.before("inline", "surplus_cells", keepSurplusCells);
parser.core.ruler.before("inline", "mend", mendLastInline);
parser.core.ruler.push("breaks_and_tasks", markBreaksAndTasks);

/** Pass `mend` for a text that is still arriving. */
export function parse(text: string, mend?: Mend): Token[] {
  return parser.parse(text, { mend, streaming: mend !== undefined });
}

export function isCode({ type }: Token): boolean {
  return type === "fence" || type === "code_block";
}

export function codeOf({ content }: Token): string {
  return content.replace(/\n$/, "");
}
