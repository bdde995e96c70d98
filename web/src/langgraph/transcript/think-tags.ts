// Some models write their reasoning into the text, between <think> tags.

export interface Piece {
  type: "text" | "reasoning";
  text: string;
}

const TAGS = ["<think>", "<thinking>", "</think>", "</thinking>"];
const MARKS = /`+|<\/?think(?:ing)?>/g;

/** Splits text that arrives in chunks. A tag inside Markdown code is text. */
export class ThinkSplitter {
  /** The end of the last chunk, if the next may complete a tag or a run of backticks. */
  #undecided = "";
  /** The two characters before it. */
  #before = "";
  #thinking = false;
  /** How many backticks opened the code that the text is in, or 0. */
  #fence = 0;

  get thinking(): boolean {
    return this.#thinking;
  }

  push(chunk: string): Piece[] {
    const text = this.#undecided + chunk;
    const end = undecidedFrom(text);
    this.#undecided = text.slice(end);
    return this.#split(text.slice(0, end));
  }

  end(lastChunk = ""): Piece[] {
    const text = this.#undecided + lastChunk;
    this.#undecided = "";
    return this.#split(text);
  }

  #split(text: string): Piece[] {
    const pieces: Piece[] = [];
    const around = this.#before + text;
    let from = 0;
    const take = (to: number) => {
      if (to > from) pieces.push({ type: this.#thinking ? "reasoning" : "text", text: text.slice(from, to) });
    };
    for (let match = MARKS.exec(text); match; match = MARKS.exec(text)) {
      const [mark] = match;
      if (mark.startsWith("`")) {
        if (!this.#thinking) this.#passBackticks(mark.length);
      } else if (this.#fence === 0 && mark.startsWith("</") === this.#thinking) {
        if (!this.#thinking && standsAsWord(around, this.#before.length + match.index, mark)) continue;
        take(match.index);
        from = match.index + mark.length;
        this.#thinking = !this.#thinking;
      }
    }
    take(text.length);
    this.#before = around.slice(-2);
    return pieces;
  }

  #passBackticks(count: number): void {
    if (this.#fence === 0) this.#fence = count;
    else if (this.#fence === count) this.#fence = 0;
  }
}

/** A tag with a word's spacing in the middle of a sentence is one that the text talks about. */
function standsAsWord(text: string, at: number, tag: string): boolean {
  return /^\S $/.test(text.slice(Math.max(at - 2, 0), at)) && /[ ,]/.test(text.charAt(at + tag.length));
}

function undecidedFrom(text: string): number {
  let end = text.length;
  while (text[end - 1] === "`") end--;
  const tagStart = text.lastIndexOf("<");
  if (end < text.length || tagStart < 0) return end;
  const tail = text.slice(tagStart);
  // What follows a whole opening tag tells whether it is only mentioned.
  const isClosing = tail.startsWith("</") && tail.endsWith(">");
  return !isClosing && TAGS.some((tag) => tag.startsWith(tail)) ? tagStart : end;
}

/** Splits a finished text. */
export function splitThinking(whole: string): Piece[] {
  if (!/<\/?think/.test(whole)) return [{ type: "text", text: whole }];
  const text = lacksOpeningTag(whole) ? `<think>${whole}` : whole;
  const splitter = new ThinkSplitter();
  const pieces = splitter.end(text);
  if (pieces[0]?.text === text) return pieces;
  // A tag that is never closed is one that the text talks about, unless the text was cut off while thinking.
  const onlyMentioned = splitter.thinking && !/^\s*<think/.test(text);
  if (onlyMentioned) return [{ type: "text", text }];
  return pieces.map((piece) => ({ type: piece.type, text: piece.text.trim() }));
}

/** Some chat templates put the opening tag into the prompt, so that only the closing one is generated. */
function lacksOpeningTag(text: string): boolean {
  const closing = text.indexOf("</think>");
  const isMention = /[ `"']/.test(text.charAt(closing - 1));
  return closing >= 0 && !isMention && !/<think|```/.test(text.slice(0, closing));
}
