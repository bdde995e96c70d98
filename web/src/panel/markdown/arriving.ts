// Makes half-arrived Markdown look as it will. Loaded with the first draft, or text that is cut off.
import remend from "remend";

/** Drops an ending that means nothing yet: a lone marker, or a table's header without the line below it. */
export function withoutLooseEnd(text: string): string {
  const lines = text.split("\n");
  const last = lines.at(-1) ?? "";
  if (/^[-=*_#`~>+\s]*$/.test(last)) lines.pop();
  const start = lines.findLastIndex((line) => !line.trimStart().startsWith("|")) + 1;
  const [header, rule = "", ...body] = lines.slice(start);
  const columns = (line: string) => line.split("|").filter((cell) => cell.trim()).length;
  const lacksRule =
    body.length === 0 && /^[-:|\s]*$/.test(rule) && columns(rule.replaceAll(":", "")) < columns(header ?? "");
  const isInCode = lines.filter((line) => /^\s*(```|~~~)/.test(line)).length % 2 === 1;
  if (header !== undefined && !isInCode && (lacksRule || header.trim() === "|")) lines.length = start;
  return lines.join("\n");
}

const FORMULA = /\$[^$\n]+\$|\\\([^\n]{1,200}?\\\)/g;
/** Stands in for a subscript's underscore, which would be taken for open emphasis. The parser leaves none in a text. */
const SUBSCRIPT = "\0";

export function mend(inline: string): string {
  const text = inline
    .replace(/(^|\s)(\*{1,3}|_{1,2}|~~|`)$/, "$1")
    .replace(FORMULA, (formula) => formula.replace(/(?<![\s_])_(?=[\w{\\])/g, SUBSCRIPT))
    .trimEnd();
  // The panel shows HTML as text, and finds formulas and headings by its own rules.
  return remend(text, {
    linkMode: "text-only",
    htmlTags: false,
    katex: false,
    setextHeadings: false,
    comparisonOperators: false,
    singleTilde: false,
  }).replaceAll(SUBSCRIPT, "_");
}
