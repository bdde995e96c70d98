// Loaded with the first output that has a terminal's colour codes.
import Anser from "anser";
import { create } from "./markdown/elements.ts";
import { TERMINAL_CODE } from "./values.ts";

/** More spans than this text may hold would stall the page. */
const MAX_COLOURED_LENGTH = 100_000;

/** Only the named colours and bold are kept, in the theme's own shades, so that the text stays legible. */
export function colour(element: HTMLElement, text: string): void {
  if (text.length > MAX_COLOURED_LENGTH) return;
  const coloursOnly = text.replace(TERMINAL_CODE, (code) => (/^.\[[\d;]*m$/.test(code) ? code : ""));
  const spans = document.createDocumentFragment();
  for (const { content, fg, decorations } of Anser.ansiToJson(coloursOnly, {
    use_classes: true,
    remove_empty: true,
  })) {
    const classes = [fg?.replace("bright-", ""), decorations.includes("bold") && "ansi-bold"];
    spans.append(create("span", classes.filter(Boolean).join(" "), content));
  }
  element.replaceChildren(spans);
}
