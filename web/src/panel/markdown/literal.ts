// Models write arithmetic, paths and identifiers without marking them as code. By CommonMark's rules
// these lose characters, so here their stars, underscores and backslashes stay as written.
import type { MarkdownIt, StateInline } from "markdown-it";

/** How far a rule looks around a character. It keeps parsing linear. */
const REACH = 260;

const DUNDER_NAMES =
  /^__(init|main|name|file|all|doc|dict|class|new|del|call|str|repr|len|iter|next|eq|hash|enter|exit|slots|version|future|pycache|proto|tests|mocks|[gs]et(item|attr))__/;

function around({ src, pos, posMax }: StateInline, start = pos): [before: string, after: string] {
  return [src.slice(Math.max(0, start - REACH), start), src.slice(start, Math.min(posMax, start + REACH))];
}

function keep(state: StateInline, length: number, silent: boolean): true {
  if (!silent) state.pending += state.src.slice(state.pos, state.pos + length);
  state.pos += length;
  return true;
}

/** `__init__.py`, `obj.__len__` and `__main__`. */
function dunder(state: StateInline, silent: boolean): boolean {
  if (!state.src.startsWith("__", state.pos)) return false;
  const [before, after] = around(state);
  const match = after.match(/^(__[a-z][a-z\d_]*?__)([.\\/]\w|\()?/i);
  if (!match?.[1]) return false;
  const isName = match[2] || /(\w\.|[\\/])$/.test(before.slice(-2)) || DUNDER_NAMES.test(after);
  return isName ? keep(state, match[1].length, silent) : false;
}

/** `C:\Users\me\.config`, `\\host\share` and `\{1\,000\}`. */
function backslash(state: StateInline, silent: boolean): boolean {
  if (state.src[state.pos] !== "\\") return false;
  const [before, after] = around(state);
  const word = before.slice(Math.max(before.lastIndexOf(" "), before.lastIndexOf("\n")) + 1);
  if (!word && /^\\\\[\w.$-]+\\\w/.test(after)) return keep(state, 2, silent);
  // A path whose backslashes are doubled was escaped by its writer.
  if (after[1] === "\\") return false;
  const isInPath = /(\b[a-z]:|%\w+%)\\(?!\\)/i.test(`${word}\\`);
  const isHiddenFile = /[\w.~]$/.test(word) && /^\\\.[\w.\\]/.test(after);
  const escapesNothing = /^\\[{},;]/.test(after);
  return isInPath || isHiddenFile || escapesNothing ? keep(state, 1, silent) : false;
}

export function literalText(parser: MarkdownIt): void {
  parser.inline.ruler.before("emphasis", "dunder", dunder);
  parser.inline.ruler.before("escape", "backslash", backslash);

  // `2*3*4`, `x**2` and `src/*.py`.
  parser.inline.State = class extends parser.inline.State {
    override scanDelims(start: number, canSplitWord: boolean) {
      const run = super.scanDelims(start, canSplitWord);
      if (this.src[start] !== "*") return run;
      const neighbours = (this.src[start - 1] ?? " ") + (this.src[start + run.length] ?? " ");
      const isOperator = /[a-z\d)\]][a-z\d(]/i.test(neighbours);
      const isGlob = /\/[./]/.test(neighbours);
      if (run.length === 1) return isOperator || isGlob ? { ...run, can_open: false, can_close: false } : run;
      // Bold may start or end inside a word.
      const isPower = isOperator && !/[a-z]{2}/i.test(neighbours);
      return isPower || isGlob ? { ...run, can_open: false } : run;
    }
  };
}
