import type { Message } from "../client/index.ts";
import type { SendDetail } from "../panel/index.ts";

const WORKFLOWS = "api/v4/ai/duo_workflows/workflows";

/** The server's URL: the page's own, also under a path prefix. */
export const serverUrl = new URL(".", location.href).href.replace(/\/$/, "");

export interface Workflow {
  readonly id: number;
  readonly key: string | null;
  readonly goal: string | null;
  readonly updated_at: string;
  readonly status: unknown;
  readonly last_message: Message | null;
}

export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

async function call(path: string, token: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(`${serverUrl}/${path}`, {
    ...init,
    headers: { authorization: `Bearer ${token}` },
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.message ?? `status ${response.status}`);
}

export async function listWorkflows(
  token: string,
  page: number,
): Promise<{ workflows: Workflow[]; hasMore: boolean }> {
  const response = await call(`${WORKFLOWS}?page=${page}`, token);
  return { workflows: await response.json(), hasMore: Boolean(response.headers.get("x-next-page")) };
}

export async function getWorkflow(token: string, id: string): Promise<Workflow> {
  return (await call(`${WORKFLOWS}/${encodeURIComponent(id)}`, token)).json();
}

export async function tellDemoAgent(token: string, said: SendDetail): Promise<void> {
  await call("demo/say", token, { method: "POST", body: JSON.stringify(said) });
}
