// Who may see a stored copy before the server has checked their token.
import { claimsOf } from "./credentials.ts";

/** What a copy remembers of the token that stored it. The token itself is never stored. */
export interface Reader {
  /** The token's SHA-256. A page that is neither https nor local has no means to compute it. */
  readonly digest: string | undefined;
  /** The chat's owner, if the server let the token in as that. */
  readonly owner: unknown;
}

export async function readerOf(token: string, workflow: string): Promise<Reader> {
  const digest = await crypto.subtle?.digest("SHA-256", new TextEncoder().encode(token));
  return {
    digest: digest && btoa(String.fromCharCode(...new Uint8Array(digest))),
    owner: names(token, workflow) ? undefined : claimsOf(token).owner,
  };
}

/** The token that stored a copy may see it, and so may an unexpired one that names the chat or its owner. */
export function maySee(
  token: string,
  workflow: string,
  reader: Reader,
  storedBy: Reader | undefined,
): boolean {
  if (reader.digest && reader.digest === storedBy?.digest) return true;
  const unexpired = Number(claimsOf(token).exp) * 1000 > Date.now();
  const owns = Boolean(reader.owner) && reader.owner === storedBy?.owner;
  return unexpired && (owns || names(token, workflow));
}

function names(token: string, workflow: string): boolean {
  const { workflows } = claimsOf(token);
  return Array.isArray(workflows) && workflows.some((id) => String(id) === workflow);
}
