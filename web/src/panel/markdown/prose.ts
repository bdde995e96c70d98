import { Directive, directive } from "lit/directive.js";
import type { Token } from "markdown-it";
import { Lazy } from "../lazy.ts";
import type { Words } from "../words.ts";
import { uncutCode } from "./code-block.ts";
import { blocksOf, create } from "./elements.ts";
import { codeOf, isCode, parse } from "./parser.ts";
import { patchChildren } from "./patch.ts";
import { drawInPortions, finishDrawing } from "./portions.ts";
import { addSources } from "./sources.ts";

export const arrivingMarkdown = new Lazy(() => import("./arriving.ts"));

/** Closes the markup that is open at the text's end, once `arrivingMarkdown` has loaded. */
export function parseUnfinished(text: string): Token[] {
  const arriving = arrivingMarkdown.module;
  return parse(arriving?.withoutLooseEnd(text) ?? text, arriving?.mend);
}

interface ProseInput {
  /** The Markdown to show, which is the start of `whole`. */
  readonly text: string;
  readonly whole: string;
  readonly streaming: boolean;
  /** Whether `text` may end in mid-markup, as after a Stop or before "Show all". */
  readonly isCut: boolean;
  readonly citations?: unknown;
  readonly words: Words;
}

function offsetOfLine(text: string, line: number): number {
  const lineBreak = /\r\n?|\n/g;
  for (let passed = 0; passed < line; passed++) lineBreak.test(text);
  return lineBreak.lastIndex;
}

/**
 * Shows Markdown in one element, and patches it as the text changes. While a text streams, all but its last
 * two blocks are settled: they are not parsed again until it ends, so a token costs the same at any length.
 */
class Prose extends Directive {
  readonly #element = Object.assign(create("div", "prose"), { dir: "ltr" });
  #shown: ProseInput | undefined;
  #settled = { text: "", blocks: 0 };

  render(input: ProseInput): HTMLElement {
    const shown = this.#shown;
    const fields = ["text", "whole", "streaming", "isCut", "citations", "words"] as const;
    if (fields.every((field) => input[field] === shown?.[field])) return this.#element;
    this.#shown = input;
    finishDrawing(this.#element);

    const hasNewWords = input.words !== shown?.words;
    if (hasNewWords) this.#element.replaceChildren();
    if (hasNewWords || !input.streaming || !input.text.startsWith(this.#settled.text)) {
      this.#settled = { text: "", blocks: 0 };
    }
    if (input.streaming) this.#showArriving(input);
    else this.#showFinished(input);
    return this.#element;
  }

  #showFinished(input: ProseInput): void {
    const { text, whole, isCut, citations, words } = input;
    if (isCut && !arrivingMarkdown.module) void this.#mendLater(input);
    const tokens = isCut ? parseUnfinished(text) : parse(text);
    addSources(tokens, { shown: text, whole }, citations, words);
    if (this.#element.hasChildNodes()) patchChildren(this.#element, blocksOf(tokens, words));
    else drawInPortions(this.#element, tokens, text.length, words);
    if (text === whole) return;
    const lastCode = [...this.#element.querySelectorAll(".code-block")].at(-1);
    const number = tokens.filter(isCode).length - 1;
    if (lastCode) uncutCode.set(lastCode, () => parse(whole).filter(isCode).map(codeOf)[number]);
  }

  async #mendLater(input: ProseInput): Promise<void> {
    if (!(await arrivingMarkdown.load()) || input !== this.#shown) return;
    finishDrawing(this.#element);
    this.#showFinished(input);
  }

  #showArriving({ text, words }: ProseInput): void {
    const settled = this.#settled;
    const rest = text.slice(settled.text.length);
    const tokens = parseUnfinished(rest);
    patchChildren(this.#element, blocksOf(tokens, words), settled.blocks);

    const starts = tokens.filter((token: Token) => token.level === 0 && token.nesting >= 0);
    const firstOpenLine = starts.at(-2)?.map?.[0];
    if (!firstOpenLine) return;
    this.#settled = {
      text: text.slice(0, settled.text.length + offsetOfLine(rest, firstOpenLine)),
      blocks: settled.blocks + starts.length - 2,
    };
  }
}

export const prose = directive(Prose);
