// A token lasts as long as its tab, and stays out of the address bar. Tabs share only a random mark, which signing
// out removes: a tab that was away at the time finds on its return that its token's mark is gone.
//
// Tabs may be signed in as different people, and none ever takes another's identity. So each sign-in has a random
// id, which its links carry, and a tab that is opened from one asks for the token of that sign-in alone.
import { claimsOf } from "../client/credentials.ts";
import { randomId } from "../client/random.ts";
import { withStorage } from "../client/unsent.ts";

const SESSION_KEY = "chatfold-session";
const MARK_KEY = "chatfold-signed-in";
const ANSWER_TIMEOUT_MS = 1000;
/** How long the other tabs have to answer, once the first has. */
const FURTHER_ANSWERS_MS = 250;

/** One sign-in, which the tabs that were opened from it share. */
export interface Session {
  readonly id: string;
  readonly token: string;
}

const tabs = new BroadcastChannel("chatfold-session");

type TabMessage =
  { type: "ask"; id?: string } | { type: "session"; session: Session } | { type: "signed-out" };

function tell(message: TabMessage): void {
  tabs.postMessage(message);
}

function listen(listener: (message: TabMessage) => void, signal?: AbortSignal): void {
  tabs.addEventListener("message", ({ data }) => listener(data), { signal });
}

/** Equal for the tokens of one owner, for those that name the same chats, and for service tokens. */
export function userOf(token: string): string {
  const { owner, workflows } = claimsOf(token);
  return owner || workflows ? JSON.stringify(owner ?? workflows) : SERVICE_USER;
}

export const SERVICE_USER = "service";

/** Takes a token, or the id of another tab's sign-in, out of the address's fragment. */
export function takeLink(): { token?: string; sessionId?: string } {
  const fields = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const [token, sessionId] = [fields.get("token") || undefined, fields.get("session") || undefined];
  if (token || sessionId) history.replaceState(null, "", location.pathname + location.search);
  return { token, sessionId };
}

/**
 * What this tab has kept: its session, "signed-out" if someone has signed out since, "refused" if the server
 * refused its token, or undefined if it has not been signed in.
 */
export function keptSession(): Session | "signed-out" | "refused" | undefined {
  return withStorage(() => {
    const kept = JSON.parse(sessionStorage.getItem(SESSION_KEY) ?? "null");
    if (!kept || kept === "refused") return kept ?? undefined;
    return kept.mark === localStorage.getItem(MARK_KEY) ? { id: kept.id, token: kept.token } : "signed-out";
  });
}

export function keepSession(session: Session): void {
  withStorage(() => {
    const mark = localStorage.getItem(MARK_KEY) ?? randomId();
    localStorage.setItem(MARK_KEY, mark);
    sessionStorage.setItem(SESSION_KEY, JSON.stringify({ ...session, mark }));
  });
}

/** Drops the token, and remembers that the tab had one. */
export function keepRefusal(): void {
  withStorage(() => sessionStorage.setItem(SESSION_KEY, JSON.stringify("refused")));
}

export function dropSession(): void {
  withStorage(() => sessionStorage.removeItem(SESSION_KEY));
}

/** Asks the open tabs for the session with this id. Without one, gives theirs if all are one user's. */
export function sessionOfAnotherTab(id: string | undefined): Promise<Session | undefined> {
  if (!withStorage(() => localStorage.getItem(MARK_KEY))) return Promise.resolve(undefined);
  const answers: Session[] = [];
  const waiting = new AbortController();
  const endIn = (ms: number) => setTimeout(() => waiting.abort(), ms);
  listen((message) => {
    if (message.type !== "session" || (id && message.session.id !== id)) return;
    answers.push(message.session);
    endIn(id ? 0 : FURTHER_ANSWERS_MS);
  }, waiting.signal);
  endIn(ANSWER_TIMEOUT_MS);
  tell({ type: "ask", id });
  return new Promise((resolve) => {
    waiting.signal.addEventListener("abort", () => {
      const users = new Set(answers.map(({ token }) => userOf(token)));
      resolve(users.size === 1 ? answers[0] : undefined);
    });
  });
}

/** Signs out every tab, since one that stayed would store its chat again. */
export function signOutEverywhere(): void {
  withStorage(() => localStorage.removeItem(MARK_KEY));
  tell({ type: "signed-out" });
}

/** Answers the other tabs from now on. */
export function joinTabs(onSignOut: () => void): void {
  listen((message) => {
    const session = keptSession();
    if (message.type === "signed-out") onSignOut();
    if (message.type !== "ask" || typeof session !== "object") return;
    if (!message.id || message.id === session.id) tell({ type: "session", session });
  });
}
