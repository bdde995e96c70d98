import "../panel/index.ts";
import { render } from "lit";
import { eraseCopies, forget } from "../client/forget.ts";
import { randomId } from "../client/random.ts";
import { eraseUnsent } from "../client/unsent.ts";
import { addressUser, clearAddress } from "./address.ts";
import { redeem, SERVER_URL } from "./api.ts";
import {
  dropSession,
  joinTabs,
  keepRefusal,
  keepSession,
  keptSession,
  SERVICE_USER,
  type Session,
  sessionOfAnotherTab,
  signOutEverywhere,
  takeLink,
  userOf,
} from "./session.ts";
import { shareInAddress, showShare } from "./shared.ts";
import { signInView } from "./sign-in.ts";
import { Workspace } from "./workspace.ts";

/** How the link that `chatfold serve` prints tells its code from a token. */
const CODE_PREFIX = "once.";
const REFUSED = "The server refused this token. It is wrong, or has expired.";
const CODE_REFUSED = "This link has been used, or has expired. The server printed how else to sign in.";

let workspace: Workspace | undefined;
let problem = "";

function paint(): void {
  render(workspace?.view() ?? signInView(problem, signIn), document.body);
  document.title = workspace?.title ? `${workspace.title} · chatfold` : "chatfold";
}

function signIn(token: string): void {
  // No request can carry anything but ASCII, and its failure would pass for the network's.
  if (!/^[ -~]+$/.test(token)) {
    keepRefusal();
    showForm("This token is wrong: it has a character that no token has.");
    return;
  }
  const kept = keptSession();
  if (typeof kept === "object" && kept.token === token) {
    open(kept);
    return;
  }
  eraseUnsent([SERVER_URL]);
  open({ id: randomId(), token });
}

function open(session: Session): void {
  keepSession(session);
  workspace?.close();
  workspace = new Workspace(session, { changed: paint, refused, signOut });
  paint();
}

function showForm(reason: string): void {
  workspace?.close();
  workspace = undefined;
  problem = reason;
  paint();
}

/** The form has no way to sign out, so no stored chat may stay behind it. */
function refused(): void {
  keepRefusal();
  showForm(REFUSED);
  eraseUnsent([SERVER_URL]);
  void eraseCopies([SERVER_URL]);
}

function signOut(): void {
  signOutEverywhere();
  void forget({ url: SERVER_URL });
  signedOut();
}

/** Erases what is this tab's own. The tab in which the user signed out has erased the rest. */
function signedOut(): void {
  dropSession();
  showForm("");
  eraseUnsent([SERVER_URL]);
  clearAddress();
}

async function start(): Promise<void> {
  const link = takeLink();
  const hasCode = link.token?.startsWith(CODE_PREFIX);
  const token = link.token && hasCode ? await redeem(link.token).catch(() => undefined) : link.token;
  if (token) return signIn(token);

  const kept = keptSession();
  if (typeof kept === "object") return open(kept);
  if (kept === "signed-out") return signedOut();
  const isNewTab = !kept && addressUser() === undefined;
  const session = isNewTab ? await sessionOfAnotherTab(link.sessionId) : undefined;
  // A code stands for the service token.
  if (session && (!hasCode || userOf(session.token) === SERVICE_USER)) open(session);
  else showForm(hasCode ? CODE_REFUSED : "");
}

function showApp(): void {
  // The open chat is painted without waiting for the list.
  void import("../list/index.ts");
  joinTabs(() => {
    signedOut();
    // It may have stored something between the other tab's erasing and now.
    void eraseCopies([SERVER_URL]);
  });
  addEventListener("popstate", () => {
    workspace?.followAddress();
    paint();
  });
  // The browser may bring the page back just as it was left, with no script run again. The tab may have been
  // signed out since, or signed in as someone else.
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted || !workspace) return;
    const kept = keptSession();
    if (typeof kept !== "object") signedOut();
    else if (kept.id !== workspace.session.id) open(kept);
  });
  void start();
}

const share = shareInAddress();
addEventListener("hashchange", () => {
  if (shareInAddress() !== share) location.reload();
  else if (share === null) void start();
});
if (share === null) showApp();
else showShare(share);
