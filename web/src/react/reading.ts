// A message's content and an interrupt's value may be any JSON, which React refuses to draw.
import type { Interrupt } from "../client/index.ts";
import { cardsOf } from "../panel/interrupts.ts";
import { contentText, textOf as valueText } from "../panel/values.ts";

/** A message's or a draft's content as text. */
export function textOf({ content }: { readonly content?: unknown }): string {
  return contentText(content);
}

/** What an interrupt asks: to decide on each of `calls` or, if there is none, to answer `question`. */
export interface Asked {
  readonly calls: readonly { readonly name: string; readonly args: unknown }[];
  readonly question: string;
}

export function askedBy(interrupt: Interrupt): Asked {
  const cards = cardsOf(interrupt);
  const calls = cards.flatMap(({ request, details }) =>
    request ? { name: request.name, args: details } : [],
  );
  const [first] = cards;
  return { calls, question: first && calls.length === 0 ? first.prompt || valueText(first.details) : "" };
}
