// A token lasts as long as its tab, and stays out of the address bar. Tabs share only a random mark, which signing
// out removes: a tab that was away at the time finds on its return that its token's mark is gone.
import { withStorage } from "../client/unsent.ts";

const SESSION_KEY = "chatfold-session";
const MARK_KEY = "chatfold-signed-in";
const ANSWER_TIMEOUT_MS = 1000;

const tabs = new BroadcastChannel("chatfold-session");

type TabMessage = { type: "ask" } | { type: "token"; token: string } | { type: "signed-out" };

function tell(message: TabMessage): void {
  tabs.postMessage(message);
}

function listen(listener: (message: TabMessage) => void, signal?: AbortSignal): void {
  tabs.addEventListener("message", ({ data }) => listener(data), { signal });
}

/** Takes the token out of the address's fragment. */
export function takeLinkedToken(): string | undefined {
  const linked = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (linked) history.replaceState(null, "", location.pathname + location.search);
  return linked || undefined;
}

/** The token that this tab kept, unless someone has signed out since. */
export function keptToken(): string | undefined {
  return withStorage(() => {
    const { token, mark } = JSON.parse(sessionStorage.getItem(SESSION_KEY) ?? "{}");
    if (mark === localStorage.getItem(MARK_KEY)) return token;
    dropToken();
    return undefined;
  });
}

export function keepToken(token: string): void {
  withStorage(() => {
    const mark = localStorage.getItem(MARK_KEY) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    localStorage.setItem(MARK_KEY, mark);
    sessionStorage.setItem(SESSION_KEY, JSON.stringify({ token, mark }));
  });
}

export function dropToken(): void {
  withStorage(() => sessionStorage.removeItem(SESSION_KEY));
}

/** Asks the open tabs for their token, as for a row that was opened in a new tab. */
export function tokenOfAnotherTab(): Promise<string | undefined> {
  if (!withStorage(() => localStorage.getItem(MARK_KEY))) return Promise.resolve(undefined);
  const waiting = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
  return new Promise((resolve) => {
    waiting.addEventListener("abort", () => resolve(undefined));
    listen((message) => message.type === "token" && resolve(message.token), waiting);
    tell({ type: "ask" });
  });
}

/** Signs out every tab, since one that stayed would store its chat again. */
export function signOutEverywhere(): void {
  withStorage(() => localStorage.removeItem(MARK_KEY));
  tell({ type: "signed-out" });
}

/** Answers the other tabs from now on. */
export function joinTabs(onSignOut: () => void): void {
  listen(({ type }) => {
    const token = keptToken();
    if (type === "signed-out") onSignOut();
    if (type === "ask" && token) tell({ type: "token", token });
  });
}
