import { BASE } from "../client/api.ts";

/** The server's URL: the page's own, also under a path prefix. */
export const SERVER_URL = new URL(".", location.href).href.replace(/\/$/, "");
export const ACTIONS_URL = `${SERVER_URL}${BASE}/actions`;

/** Trades the code in the link that `chatfold serve` printed for the service token. Undefined if it is refused. */
export async function redeem(code: string): Promise<string | undefined> {
  const response = await fetch(`${SERVER_URL}/sign-in`, { method: "POST", body: code });
  return response.ok ? response.text() : undefined;
}
