// What a user has typed and not yet sent. It is in sessionStorage, so that it outlasts a reload, goes with its
// tab, and is not overwritten by what they type in another.

/** `path` is a server and a workflow, or the start of that. */
function keyOf(path: readonly string[]): string {
  return ["chatfold-unsent", ...path, ""].join(" ");
}

/** A browser that blocks site data, or has no room, throws here. What was to be kept then lasts until a reload. */
export function withStorage<Result>(use: () => Result): Result | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

export function loadUnsent(chat: readonly string[]): unknown {
  return withStorage(() => JSON.parse(sessionStorage.getItem(keyOf(chat)) ?? "null"));
}

/** Undefined erases it. */
export function saveUnsent(chat: readonly string[], unsent: unknown): void {
  withStorage(() => {
    // First, so that a text which finds no room leaves no older one behind.
    sessionStorage.removeItem(keyOf(chat));
    if (unsent) sessionStorage.setItem(keyOf(chat), JSON.stringify(unsent));
  });
}

export function eraseUnsent(prefix: readonly string[]): void {
  withStorage(() => {
    for (const key of Object.keys(sessionStorage)) {
      if (key.startsWith(keyOf(prefix))) sessionStorage.removeItem(key);
    }
  });
}
