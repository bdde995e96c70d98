import { BASE } from "./api.ts";
import type { Credentials } from "./credentials.ts";

export type Target<Body> = string | ((action: Body) => Promise<Response>) | undefined;

export function post(url: string, action: unknown, headers = {}): Promise<Response> {
  headers = { "content-type": "application/json", ...headers };
  return fetch(url, { method: "POST", headers, body: JSON.stringify(action) });
}

export function isOwnRoute(target: unknown): boolean {
  return typeof target === "function" && "isOwnRoute" in target;
}

/** Gives a target the token, if it is the route of the server that the token is for. A refused one is renewed once. */
export function authorized<Body>(
  target: Target<Body>,
  server: string,
  credentials: Credentials,
): Target<Body> {
  const own = `${server}${BASE}/actions`;
  const base = globalThis.document?.baseURI;
  if (typeof target !== "string" || !URL.canParse(target, base) || new URL(target, base).href !== own)
    return target;
  const postOwn = async (action: Body) => {
    const send = async () => post(own, action, { authorization: `Bearer ${await credentials.current()}` });
    const response = await send();
    if (response.status !== 401 || !credentials.renewable) return response;
    credentials.discard();
    return send();
  };
  return Object.assign(postOwn, { isOwnRoute: true });
}
