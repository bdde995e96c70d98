function selectedRange(selection: Selection, root: ShadowRoot): AbstractRange | undefined {
  // Older Firefox lacks the method, and its own range reaches into shadow roots.
  if (!selection.getComposedRanges) return selection.getRangeAt(0);
  try {
    return selection.getComposedRanges({ shadowRoots: [root] })[0];
  } catch {
    // The method first took the roots themselves, and older Safari still does.
    return selection.getComposedRanges(root as GetComposedRangesOptions)[0];
  }
}

/** The reader's selection as the shadow root around `node` sees it, unless it is empty. */
export function selectionAround(node: Node): Range | undefined {
  const root = node.getRootNode();
  const selection = getSelection();
  if (!(root instanceof ShadowRoot) || !selection?.rangeCount) return undefined;
  const selected = selectedRange(selection, root);
  if (!selected || selected.collapsed) return undefined;
  // An end that lies outside the panel makes the selection the page's, and not the panel's.
  if (!root.contains(selected.startContainer) || !root.contains(selected.endContainer)) return undefined;
  const range = new Range();
  range.setStart(selected.startContainer, selected.startOffset);
  range.setEnd(selected.endContainer, selected.endOffset);
  return range;
}
