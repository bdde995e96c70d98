import "../panel/index.ts";
import { render } from "lit";
import { forget } from "../client/forget.ts";
import { redeem, serverUrl } from "./api.ts";
import {
  dropToken,
  joinTabs,
  keepToken,
  keptToken,
  signOutEverywhere,
  takeLinkedToken,
  tokenOfAnotherTab,
} from "./session.ts";
import { signInView } from "./sign-in.ts";
import { Workspace } from "./workspace.ts";

/** How the link that `chatfold serve` prints tells its code from a token. */
const CODE_PREFIX = "once.";
const REFUSED = "The server refused this token. It is wrong, or has expired.";

let workspace: Workspace | undefined;
let problem = "";

function paint(): void {
  render(workspace?.view() ?? signInView(problem, signIn), document.body);
  document.title = workspace?.title ? `${workspace.title} · chatfold` : "chatfold";
}

function signIn(token: string): void {
  // No request can carry anything but ASCII, and its failure would pass for the network's.
  if (!/^[ -~]+$/.test(token)) {
    showForm("This token is wrong: it has a character that no token has.");
    return;
  }
  keepToken(token);
  workspace?.close();
  workspace = new Workspace(token, {
    changed: paint,
    refused: () => void leave(REFUSED),
    signOut: () => {
      signOutEverywhere();
      void leave("");
    },
  });
  paint();
}

function showForm(reason: string): void {
  dropToken();
  workspace?.close();
  workspace = undefined;
  problem = reason;
  paint();
}

/** The form has no way to sign out, so no stored chat may stay behind it. */
async function leave(reason: string): Promise<void> {
  showForm(reason);
  await forget({ url: serverUrl });
}

async function start(): Promise<void> {
  const linked = takeLinkedToken();
  let token = linked;
  let reason = "";
  if (linked?.startsWith(CODE_PREFIX)) {
    reason = "This link has been used, or has expired. The server printed how else to sign in.";
    token = await redeem(linked).catch(() => undefined);
  }
  token ??= keptToken() ?? (await tokenOfAnotherTab());
  if (token) signIn(token);
  else showForm(reason);
}

// The open chat is painted without waiting for the list.
void import("../list/index.ts");
joinTabs(() => void leave(""));
addEventListener("hashchange", start);
addEventListener("popstate", () => {
  workspace?.followAddress();
  paint();
});
// The browser may bring the page back just as it was left, with no script run again.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted && workspace && !keptToken()) void leave("");
});
void start();
