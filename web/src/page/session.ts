// The token lasts as long as the tab, and stays out of the address bar and its history.

const TOKEN_KEY = "chatfold-token";

/** The token of the link's fragment, or else the one that this tab kept. */
export function takeToken(): string | undefined {
  const linked = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (!linked) return withStorage((storage) => storage.getItem(TOKEN_KEY)) ?? undefined;
  keepToken(linked);
  history.replaceState(null, "", location.pathname + location.search);
  return linked;
}

export function keepToken(token: string): void {
  withStorage((storage) => storage.setItem(TOKEN_KEY, token));
}

export function dropToken(): void {
  withStorage((storage) => storage.removeItem(TOKEN_KEY));
}

/** A browser that blocks site data throws here. The page then works until it is reloaded. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}
