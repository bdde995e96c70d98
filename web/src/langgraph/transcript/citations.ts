// The sources of a text block.
import type { Citation } from "./entry.ts";
import { type Fields, fieldsOf, firstText, listOf, webUrl } from "./fields.ts";

export interface Cited {
  citations: Citation[];
  /** Anthropic cuts its text into a block for each cited stretch, even in the middle of a sentence. */
  isFragment: boolean;
}

export function citedIn(block: Fields, text: string): Cited {
  const sources = [...listOf(block.citations), ...listOf(block.annotations)].map(flatten);
  if (sources.length === 0) return { citations: [], isFragment: false };
  const length = codePoints(text);
  const citations = sources.flatMap((source): Citation[] => {
    const url = webUrl(firstText(source.url, source.source));
    const title = firstText(source.title, source.document_title, source.filename, !url && quoteOf(source));
    return url || title ? [{ url, title, ...spanOf(source, length) }] : [];
  });
  return { citations, isFragment: sources.some((source) => quoteOf(source) !== undefined) };
}

export function codePoints(text: string): number {
  let count = 0;
  for (const _ of text) count++;
  return count;
}

/** OpenAI's chat completions nest a citation's fields under its type. */
function flatten(source: unknown): Fields {
  const fields = fieldsOf(source);
  return { ...fields, ...fieldsOf(fields.url_citation) };
}

function quoteOf(source: Fields): string | undefined {
  return firstText(source.cited_text, source.citedText);
}

/** The offsets of a citation that quotes its source are the source's, so it stands for the whole block. */
function spanOf(source: Fields, length: number): { start: number; end: number } {
  const start = source.startIndex ?? source.start_index ?? source.index;
  const end = source.endIndex ?? source.end_index ?? start;
  if (quoteOf(source) || !isOffset(start) || !isOffset(end) || end < start) return { start: 0, end: length };
  return { start: Math.min(start, length), end: Math.min(end, length) };
}

function isOffset(value: unknown): value is number {
  return Number.isInteger(value) && (value as number) >= 0;
}
