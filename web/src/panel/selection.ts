/** The reader's selection as the shadow root around `node` sees it, unless it is empty. */
export function selectionAround(node: Node): Range | undefined {
  const root = node.getRootNode();
  if (!(root instanceof ShadowRoot)) return undefined;
  const [composed] = getSelection()?.getComposedRanges?.({ shadowRoots: [root] }) ?? [];
  if (!composed || composed.collapsed) return undefined;
  // An end that lies outside the panel makes the selection the page's, and not the panel's.
  if (!root.contains(composed.startContainer) || !root.contains(composed.endContainer)) return undefined;
  const range = new Range();
  range.setStart(composed.startContainer, composed.startOffset);
  range.setEnd(composed.endContainer, composed.endOffset);
  return range;
}
