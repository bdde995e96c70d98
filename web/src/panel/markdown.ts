// Elements are built from the parser's tokens. No text is ever parsed as HTML, so there is none to sanitize.
import MarkdownIt, { type Token } from "markdown-it";
import { codeBlock } from "./code-block.ts";

const SAFE_LINK = /^(https?:\/\/|mailto:)/i;

const parser = new MarkdownIt({ html: false, linkify: true, maxNesting: 20 });
// Without a scheme, file names such as main.py would become links.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
// `link` decides instead, so that a refused link leaves its words and not its syntax.
parser.validateLink = () => true;

function create(tag: string, className = "", text = ""): HTMLElement {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.textContent = text;
  return element;
}

function link(target: unknown): HTMLElement {
  const href = String(target);
  if (!SAFE_LINK.test(href)) return create("span");
  return Object.assign(create("a"), { href, title: href, target: "_blank", rel: "noopener noreferrer" });
}

function container(token: Token): HTMLElement {
  if (token.tag === "a") return link(token.attrGet("href"));
  // A message's headings rank below those of the page around it.
  const heading = token.type === "heading_open" && `h${Math.min(Number(token.tag[1]) + 2, 6)}`;
  const element = create(heading || token.tag);
  if (token.tag === "ol") element.setAttribute("start", String(token.attrGet("start") ?? 1));
  if (token.tag === "table") element.tabIndex = 0;
  const alignment = token.attrGet("style");
  if (alignment) element.style.cssText = String(alignment);
  return element;
}

/** Fetching an image would tell its host whatever a prompt put in the URL, so it becomes a link. */
function imageLink(token: Token): HTMLElement {
  return Object.assign(link(token.attrGet("src")), {
    className: "image",
    textContent: token.content ? `Image: ${token.content}` : "Image",
  });
}

function leaf(token: Token): Node | string {
  switch (token.type) {
    case "inline":
      return build(token.children ?? []);
    case "fence":
    case "code_block":
      return codeBlock(token.content.replace(/\n$/, ""), token.info.trim().split(/\s/)[0] ?? "");
    case "code_inline":
      return create("code", "", token.content);
    case "image":
      return imageLink(token);
    case "softbreak":
    case "hardbreak":
    case "hr":
      return create(token.tag);
    default:
      return token.content;
  }
}

function build(tokens: readonly Token[]): DocumentFragment {
  const root = document.createDocumentFragment();
  let parent: ParentNode = root;
  for (const token of tokens) {
    if (token.hidden) continue;
    if (token.nesting > 0) parent = parent.appendChild(container(token));
    else if (token.nesting < 0) parent = parent.parentNode ?? root;
    else parent.append(leaf(token));
  }
  return root;
}

/** Turns the "[x]" that starts a list item into a checkbox. */
function markTask(item: HTMLLIElement): void {
  const text = (item.querySelector(":scope > p:first-child") ?? item).firstChild;
  const mark = text instanceof Text && text.data.match(/^\[([ x])\] /i);
  if (!mark) return;
  const checked = mark[1] !== " ";
  const box = { type: "checkbox", disabled: true, checked, ariaLabel: checked ? "Done" : "To do" };
  text.replaceWith(Object.assign(create("input"), box), text.data.slice(mark[0].length));
  item.className = "task";
}

export function markdown(text: string): HTMLElement {
  const prose = create("div", "prose");
  prose.dir = "auto";
  prose.append(build(parser.parse(text, {})));
  prose.querySelectorAll("li").forEach(markTask);
  return prose;
}

/** What a person typed, with only its code marked up: their `__init__` and `2*3*4` are not emphasis. */
export function typedText(text: string): HTMLElement {
  const prose = create("div", "prose typed");
  prose.dir = "auto";
  let end = 0;
  for (const match of text.matchAll(/\n?^```(\w*)\n([\s\S]*?)\n```$\n?|`([^`\n]+)`/gm)) {
    const [whole, language = "", block, inline] = match;
    prose.append(
      text.slice(end, match.index),
      block === undefined ? create("code", "", inline) : codeBlock(block, language),
    );
    end = match.index + whole.length;
  }
  prose.append(text.slice(end));
  return prose;
}
