/** The server's URL: the page's own, also under a path prefix. */
export const serverUrl = new URL(".", location.href).href.replace(/\/$/, "");

const WORKFLOWS = `${serverUrl}/api/v4/ai/duo_workflows/workflows`;

/** What a workflow can be called by. */
export interface Named {
  readonly id: number;
  readonly title?: string | null;
  readonly goal?: string | null;
  readonly key?: string | null;
}

/** Undefined if it cannot be read. The panel says why. */
export function getWorkflow(token: string, id: string): Promise<Named | undefined> {
  return fetch(`${WORKFLOWS}/${encodeURIComponent(id)}`, { headers: { authorization: `Bearer ${token}` } })
    .then((response) => (response.ok ? response.json() : undefined))
    .catch(() => undefined);
}

/** Trades the code in the link that `chatfold serve` printed for the service token. Undefined if it is refused. */
export async function redeem(code: string): Promise<string | undefined> {
  const response = await fetch(`${serverUrl}/sign-in`, { method: "POST", body: code });
  return response.ok ? response.text() : undefined;
}

export function postToDemoAgent(token: string, action: unknown): Promise<Response> {
  const headers = { authorization: `Bearer ${token}` };
  return fetch(`${serverUrl}/demo/action`, { method: "POST", headers, body: JSON.stringify(action) });
}
