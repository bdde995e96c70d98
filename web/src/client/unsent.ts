// What a user has typed and not yet sent. It is in sessionStorage, so that it outlasts a reload, goes with its
// tab, and is not overwritten by what they type in another.
//
// No tab can reach another's sessionStorage. So a text is stored with its server's random mark, which all tabs
// share in localStorage. Signing out removes the mark, and a text whose mark is gone is erased when it is next met.
import { randomId } from "./random.ts";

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

/** The mark that a chat's text is stored with, which is made if there is none. It changes with each sign-out. */
export function unsentMark(chat: readonly string[]): string | undefined {
  const key = keyOf(chat.slice(0, 1));
  return withStorage(() => {
    const mark = localStorage.getItem(key) ?? randomId();
    localStorage.setItem(key, mark);
    return mark;
  });
}

/** Whether someone has signed out since `mark` was a chat's. */
export function isForgotten(chat: readonly string[], mark: unknown): boolean {
  return mark !== undefined && mark !== withStorage(() => localStorage.getItem(keyOf(chat.slice(0, 1))));
}

export function loadUnsent(chat: readonly string[]): Record<string, unknown> | undefined {
  return withStorage(() => {
    const unsent = JSON.parse(sessionStorage.getItem(keyOf(chat)) ?? "null") ?? undefined;
    if (!isForgotten(chat, unsent?.mark)) return unsent;
    eraseUnsent(chat);
    return undefined;
  });
}

/** Undefined erases it. */
export function saveUnsent(chat: readonly string[], unsent: object | undefined): void {
  withStorage(() => {
    // First, so that a text which finds no room leaves no earlier one behind.
    sessionStorage.removeItem(keyOf(chat));
    if (unsent) sessionStorage.setItem(keyOf(chat), JSON.stringify(unsent));
  });
}

/** Erases the message that was sent and not yet seen in the chat, and open edits. The composer's text stays. */
export function erasePosted(chat: readonly string[]): void {
  const unsent = loadUnsent(chat);
  saveUnsent(chat, unsent?.text ? { ...unsent, posted: undefined, fields: undefined } : undefined);
}

export function eraseUnsent(prefix: readonly string[]): void {
  withStorage(() => eraseKeys(sessionStorage, prefix));
}

/** `prefix` is a server, or empty for all. */
export function eraseUnsentInAllTabs(prefix: readonly string[]): void {
  withStorage(() => eraseKeys(localStorage, prefix));
}

function eraseKeys(storage: Storage, prefix: readonly string[]): void {
  for (const key of Object.keys(storage)) {
    if (key.startsWith(keyOf(prefix))) storage.removeItem(key);
  }
}
