import type { Token } from "markdown-it";
import { fieldsOf, isSafeLink, oneLine, stringOf } from "../values.ts";
import type { Words } from "../words.ts";
import { create, link } from "./elements.ts";

function sourceElement(url: string, title: string, words: Words): HTMLElement {
  const host = isSafeLink(url) ? url.split(/[/?#]/)[2] : url;
  const element = link(url);
  element.className = "source";
  element.append(create("span", "", oneLine(title || host || words.source, 80)));
  return element;
}

/** Gives the line that holds the character before an offset, which counts code points. */
function lineFinder(text: string): (offset: number) => number {
  let length = 0;
  const ends = text.split("\n").map((line) => {
    length += [...line].length + 1;
    return length;
  });
  return (offset) => {
    const line = ends.findIndex((end) => end >= offset);
    return line < 0 ? ends.length : line;
  };
}

/**
 * Puts a link to each citation's source at the end of the paragraph, item or row in which the citation ends.
 * Returns the links that have no such place.
 */
export function addSources(
  tokens: Token[],
  text: string,
  citations: readonly unknown[],
  words: Words,
): HTMLElement[] {
  const places: { line: number; inline: Token }[] = [];
  let line = 0;
  for (const token of tokens) {
    line = token.map?.[0] ?? line;
    if (token.children) places.push({ line, inline: token });
  }
  const lineOf = lineFinder(text);
  const seen = new Set<string>();
  const unplaced: HTMLElement[] = [];
  for (const { url, title, end } of citations.map(fieldsOf)) {
    const endLine = typeof end === "number" ? lineOf(end) : Number.POSITIVE_INFINITY;
    const place = places.findLast((each) => each.line <= endLine);
    const name = JSON.stringify([place?.line, url, title]);
    if (seen.has(name)) continue;
    seen.add(name);
    const element = sourceElement(stringOf(url), stringOf(title), words);
    if (place)
      place.inline.children?.push({ type: "source", nesting: 0, meta: { element } } as unknown as Token);
    else unplaced.push(element);
  }
  return unplaced;
}
