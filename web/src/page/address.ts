// The open chat's id is in the address. Each entry of the tab's history also says whose address it is, so that
// neither a sign-in nor Back takes someone to the chat of the user before them.

/** Whose address this is, if anyone has been signed in at it. */
export function addressUser(): string | undefined {
  return history.state?.user;
}

/** The id in the address, unless another user left it there. */
export function chatInAddress(user: string): string | undefined {
  if ((addressUser() ?? user) !== user) clearAddress(user);
  return new URLSearchParams(location.search).get("workflow") || undefined;
}

export function claimAddress(user: string): void {
  if (addressUser() !== user) history.replaceState({ user }, "");
}

/** Without a user, it is nobody's: that of a tab which was signed out. */
export function clearAddress(user = ""): void {
  history.replaceState({ user }, "", location.pathname);
}

/** The message that a search has found, as the panel's attribute takes it. */
export function matchInAddress(): string | null {
  return new URLSearchParams(location.search).get("match");
}

export function addressOf(workflow: string, match?: string): string {
  return `?${new URLSearchParams({ workflow, ...(match && { match }) })}`;
}
