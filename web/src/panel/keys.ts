/** Safari ends an IME's composition before the key that ends it arrives, and marks that key with this code. */
const IME_KEY_CODE = 229;

export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || event.keyCode === IME_KEY_CODE;
}

export function hasTouchScreen(): boolean {
  return matchMedia("(pointer: coarse)").matches;
}

/** A keyboard on the screen has no Shift+Enter, so there Enter starts a line and only Ctrl+Enter submits. */
export function submitOnEnter(event: KeyboardEvent): void {
  if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
  if (hasTouchScreen() && !event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  (event.target as HTMLTextAreaElement).form?.requestSubmit();
}
