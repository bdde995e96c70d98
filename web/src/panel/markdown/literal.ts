// Models write arithmetic, paths and identifiers without marking them as code. By CommonMark's rules
// these lose characters, so here their stars, underscores and backslashes stay as written.
import type { MarkdownIt, StateInline } from "markdown-it";
import { isSafeLink } from "../values.ts";

/** How far a rule looks around a character. It keeps parsing linear. */
const REACH = 260;

const DUNDER_NAMES =
  /^__(init|main|name|file|all|doc|dict|class|new|del|call|str|repr|len|iter|next|eq|hash|enter|exit|slots|version|future|pycache|proto|tests|mocks|contains|add|sub|mul|[lg][te]|bool|path|module|snapshots|(get|set|del)[a-z]+|[a-z]+_[a-z_]+)__/;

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

/** `handlers[0](event)`, whose arguments would pass for a link's address. */
function call(state: StateInline, silent: boolean): boolean {
  if (state.src[state.pos] !== "[") return false;
  const [before, after] = around(state);
  const target = /[\w)\]]/.test(before.slice(-1)) ? after.match(/^\[[^\]]*\]\((.*)/)?.[1] : undefined;
  return target !== undefined && !isSafeLink(target) && keep(state, 1, silent);
}

/** `C:\Users\me\.config`, `^\d+\.\d+`, `\\host\share` and `\{1\,000\}`. */
function backslash(state: StateInline, silent: boolean): boolean {
  if (state.src[state.pos] !== "\\") return false;
  const [before, after] = around(state);
  const word = before.slice(Math.max(before.lastIndexOf(" "), before.lastIndexOf("\n")) + 1);
  if (!word && /^\\\\[\w.$-]+\\\w/.test(after)) return keep(state, 2, silent);
  // A path whose backslashes are doubled was escaped by its writer.
  if (after[1] === "\\") return false;
  // A folder's name may have a few spaces.
  const isInPath = /(\b[a-z]:|%\w+%)(\\(?!\\)\S*( \S+){0,3})?$/i.test(before);
  const followsLiteral = /(?<!\\)\\[a-z]/i.test(word);
  const isHiddenFile = /[\w.~]$/.test(word) && /^\\\.[\w.\\]/.test(after);
  const escapesNothing = /^\\[{},;]/.test(after);
  return isInPath || followsLiteral || isHiddenFile || escapesNothing ? keep(state, 1, silent) : false;
}

const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Hang}\p{sc=Thai}]/u;

/** Whether the stars between these two neighbours multiply. In a script without spaces, emphasis looks the same. */
function multiplies(neighbours: string, state: StateInline, start: number): boolean {
  if (!/[\p{L}\p{N})\]%][\p{L}\d(]/u.test(neighbours)) return false;
  if (!UNSPACED_SCRIPT.test(neighbours)) return true;
  const [before, after] = around(state, start);
  return /^\*\d/.test(after) || /=[^\s，。；]*$/.test(before) || /^[^\s，。；]*=/.test(after);
}

export function literalText(parser: MarkdownIt): void {
  parser.inline.ruler.before("emphasis", "dunder", dunder);
  parser.inline.ruler.before("link", "call", call);
  parser.inline.ruler.before("escape", "backslash", backslash);

  // `2*3*4`, `x**2`, `src/*.py` and `COUNT(*)`.
  parser.inline.State = class extends parser.inline.State {
    override scanDelims(start: number, canSplitWord: boolean) {
      const run = super.scanDelims(start, canSplitWord);
      if (this.src[start] !== "*") return run;
      const neighbours = (this.src[start - 1] ?? " ") + (this.src[start + run.length] ?? " ");
      const isGlob = /\/[./]|\(\)|\[\]|""|''/.test(neighbours);
      if (run.length === 1) {
        if (isGlob || multiplies(neighbours, this, start))
          return { ...run, can_open: false, can_close: false };
        // As in `^.*$`. It may still end emphasis.
        return /\S[)\],;$?+|]/.test(neighbours) ? { ...run, can_open: false } : run;
      }
      // Bold may start or end inside a word.
      const isPower = /[a-z\d)\]][a-z\d(]/i.test(neighbours) && !/[a-z]{2}/i.test(neighbours);
      return isPower || isGlob ? { ...run, can_open: false } : run;
    }
  };
}
