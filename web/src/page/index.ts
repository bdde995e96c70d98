import "../panel/index.ts";
import { render } from "lit";
import { forget } from "../client/index.ts";
import { serverUrl } from "./api.ts";
import { dropToken, keepToken, takeToken } from "./session.ts";
import { signInView } from "./sign-in.ts";
import { Workspace } from "./workspace.ts";

/** Signing out signs out every tab, since one that stayed would store its chat again. */
const signOuts = new BroadcastChannel("chatfold-sign-out");

let workspace: Workspace | undefined;
let problem = "";

function paint(): void {
  render(workspace?.view() ?? signInView(problem, signIn), document.body);
  document.title = workspace?.title ? `${workspace.title} · chatfold` : "chatfold";
}

function signIn(token: string): void {
  keepToken(token);
  workspace?.close();
  workspace = new Workspace(token, {
    changed: paint,
    refused: () => leave("The server refused this token. It may have expired."),
    signOut: () => {
      signOuts.postMessage(null);
      void signOut();
    },
  });
  paint();
}

function leave(reason: string): void {
  dropToken();
  workspace?.close();
  workspace = undefined;
  problem = reason;
  paint();
}

async function signOut(): Promise<void> {
  leave("");
  await forget({ url: serverUrl });
}

function start(): void {
  const token = takeToken();
  if (token) signIn(token);
  else paint();
}

signOuts.addEventListener("message", signOut);
addEventListener("hashchange", start);
addEventListener("popstate", () => {
  workspace?.followAddress();
  paint();
});
start();
