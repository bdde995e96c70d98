// Elements are built from the parser's tokens. No text is ever parsed as HTML, so there is none to sanitize.
import type { Token } from "markdown-it";
import { Lazy } from "../lazy.ts";
import { isSafeLink } from "../values.ts";
import type { Words } from "../words.ts";
import { codeBlock } from "./code-block.ts";
import { setDirections } from "./direction.ts";
import { sourceOf } from "./formula-syntax.ts";
import { codeOf } from "./parser.ts";

/** A table's column is at least as wide as this many characters of its text, whatever its neighbours hold. */
const MIN_COLUMN = 14;

export const typesetter = new Lazy(() => import("./formula.ts"));

export function create(tag: string, className = "", text = ""): HTMLElement {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.textContent = text;
  return element;
}

export function link(target: unknown): HTMLElement {
  const href = String(target);
  if (!isSafeLink(href)) return create("span");
  const anchor = Object.assign(create("a"), { href, target: "_blank", rel: "noopener noreferrer" });
  // As the browser reads it, so that a host in look-alike letters shows as what it is.
  anchor.title = anchor.href;
  return anchor;
}

export function imageLabel({ content }: Token, words: Words): string {
  return content ? `${words.image}: ${content}` : words.image;
}

function container(token: Token): HTMLElement {
  if (token.tag === "a") return link(token.attrGet("href"));
  // A message's headings rank below those of the page around it.
  const heading = token.type === "heading_open" && `h${Math.min(Number(token.tag[1]) + 2, 6)}`;
  const element = create(heading || token.tag, String(token.attrGet("class") ?? ""));
  if (token.tag === "ol") element.setAttribute("start", String(token.attrGet("start") ?? 1));
  const number = token.attrGet("value");
  if (number) element.setAttribute("value", String(number));
  if (token.tag === "table") element.tabIndex = 0;
  const alignment = token.attrGet("style");
  if (alignment) element.style.cssText = String(alignment);
  return element;
}

export function isDisplayed({ markup }: Token): boolean {
  return markup !== "$" && markup !== "\\(";
}

/** It shows its source until it is typeset, and for good if that is not valid TeX. */
function formula(token: Token): HTMLElement {
  const element = create("span", isDisplayed(token) ? "formula displayed" : "formula");
  element.append(create("span", "", token.content.trim()));
  element.dataset.tex = token.content;
  element.dataset.source = sourceOf(token);
  void typesetter.load().then((module) => module?.typeset(element));
  return element;
}

function source({ info: url, content }: Token): HTMLElement {
  const element = Object.assign(link(url), { className: "source" });
  element.append(create("span", "", content));
  return element;
}

function leaf(token: Token, words: Words): Node | string {
  switch (token.type) {
    case "inline":
      return build(token.children ?? [], words);
    case "fence":
    case "code_block":
      return codeBlock(codeOf(token), token.info.trim(), words);
    case "code_inline":
      return create("code", "", token.content);
    case "formula":
      return formula(token);
    case "image":
      // Fetching an image would tell its host whatever a prompt put in the URL, so it becomes a link.
      return Object.assign(link(token.attrGet("src")), {
        className: "image",
        textContent: imageLabel(token, words),
      });
    case "task": {
      const checked = token.content !== " ";
      const ariaLabel = checked ? words.taskDone : words.taskOpen;
      return Object.assign(create("input"), {
        type: "checkbox",
        disabled: true,
        defaultChecked: checked,
        ariaLabel,
      });
    }
    case "source":
      return source(token);
    case "softbreak":
    case "hardbreak":
    case "hr":
      return create(token.tag);
    default:
      return token.content;
  }
}

function build(tokens: readonly Token[], words: Words): DocumentFragment {
  const root = document.createDocumentFragment();
  let parent: ParentNode = root;
  for (const token of tokens) {
    if (token.hidden) continue;
    if (token.nesting > 0) parent = parent.appendChild(container(token));
    else if (token.nesting < 0) parent = parent.parentNode ?? root;
    else parent.append(leaf(token, words));
  }
  return root;
}

/** One element for each top-level block. */
export function blocksOf(tokens: readonly Token[], words: Words): DocumentFragment {
  const blocks = build(tokens, words);
  blocks.normalize();
  for (const cell of blocks.querySelectorAll<HTMLElement>("td, th")) {
    cell.style.minWidth = `${Math.min(cell.textContent.length, MIN_COLUMN)}ch`;
  }
  setDirections(blocks);
  return blocks;
}
