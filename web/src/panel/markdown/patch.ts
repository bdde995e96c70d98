import { updateCodeBlock } from "./code-block.ts";

/** Rewrites only the end that differs, so that a selection before it holds. */
function patchText(node: Text, text: string): void {
  const { data } = node;
  if (data === text) return;
  let shared = text.startsWith(data) ? data.length : 0;
  while (shared < data.length && data[shared] === text[shared]) shared++;
  node.replaceData(shared, data.length - shared, text.slice(shared));
}

function patchAttributes(element: HTMLElement, newer: HTMLElement): void {
  for (const name of element.getAttributeNames())
    if (!newer.hasAttribute(name)) element.removeAttribute(name);
  for (const { name, value } of newer.attributes) {
    if (element.getAttribute(name) === value) continue;
    // A Content-Security-Policy refuses the attribute, and allows the property.
    if (name === "style") element.style.cssText = value;
    else element.setAttribute(name, value);
  }
}

function isSameKind(element: HTMLElement, newer: HTMLElement): boolean {
  return (
    element.tagName === newer.tagName &&
    element.className === newer.className &&
    element.dataset.source === newer.dataset.source &&
    element.dataset.language === newer.dataset.language
  );
}

function patchNode(node: ChildNode, newer: ChildNode): void {
  if (node instanceof Text && newer instanceof Text) {
    patchText(node, newer.data);
  } else if (!(node instanceof HTMLElement && newer instanceof HTMLElement && isSameKind(node, newer))) {
    node.replaceWith(newer);
  } else if (node.matches(".code-block")) {
    updateCodeBlock(node, newer);
  } else if (!node.matches(".formula") && !node.isEqualNode(newer)) {
    patchAttributes(node, newer);
    patchChildren(node, newer);
  }
}

/**
 * Makes the children of `parent`, from index `start` on, equal to those of `newer`, which it takes apart.
 * Nodes that can stay do, and with them the reader's selection, focus and scrolling.
 */
export function patchChildren(parent: ParentNode, newer: ParentNode, start = 0): void {
  const nodes = [...parent.childNodes].slice(start);
  const wanted = [...newer.childNodes];
  wanted.forEach((next, at) => {
    const node = nodes[at];
    if (node) patchNode(node, next);
    else parent.append(next);
  });
  for (const surplus of nodes.slice(wanted.length)) surplus.remove();
}
