// The server's routes for runs.
import type { Http } from "../http.ts";

export type RunState = "running" | "finished" | "waiting" | "stopped" | "failed" | "lost";

export interface Interrupt {
  id: string;
  value: unknown;
}

export interface Run {
  id: string;
  state: RunState;
  interrupts: Interrupt[];
  /** The checkpoint at which it ended. */
  thread_ts: string | null;
}

export interface Ending {
  state: Exclude<RunState, "running" | "lost">;
  /** Readers see this. */
  error?: string;
  interrupts?: Interrupt[];
  thread_ts?: string;
}

export interface PartHead {
  type: "text" | "reasoning" | "tool_call";
  name?: string;
  id?: string;
}

export interface Running {
  type: "tool" | "subgraph";
  name: string;
  id?: string;
}

export type Change =
  | ({ draft: string; part: number; text: string } & Partial<PartHead>)
  | { draft: string; running: Running }
  | { draft: string; drop: true };

/** Takes a run's drafts from one version to another. Without changes, it only renews the lease. */
export interface DraftUpdate {
  workflow: number;
  run: string;
  from: number;
  to: number;
  changes?: Change[];
}

export interface DraftReply {
  version: number;
  stop?: boolean;
  ended?: boolean;
}

/** Well under a lease, so that one silent node does not cost a run its thread. */
const DRAFTS_TIMEOUT_MS = 3000;

export class RunRoutes {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  async latest(workflow: number): Promise<Run | null> {
    return (await this.#http.request<{ run: Run | null }>("GET", `/${workflow}/run`)).run;
  }

  /** `after` is the run that must be the latest. `isNew` is false if another holder has had this id. */
  async start(
    workflow: number,
    body: { id: string; holder: string; after?: string | null },
  ): Promise<{ isNew: boolean; run: Run }> {
    const { status, reply } = await this.#http.exchange<Run>("POST", `/${workflow}/runs`, { body });
    return { isNew: status === 201, run: reply };
  }

  async stop(workflow: number, run: string | undefined): Promise<void> {
    await this.#http.request("POST", `/${workflow}/runs/stop`, { body: { run } });
  }

  async end(workflow: number, run: string, ending: Ending): Promise<void> {
    await this.#http.request("POST", `/${workflow}/runs/end`, { body: { run, ...ending } });
  }

  async sendDrafts(runs: DraftUpdate[]): Promise<DraftReply[]> {
    const request = { body: { runs }, retries: 0, timeoutMs: DRAFTS_TIMEOUT_MS };
    return (await this.#http.request<{ runs: DraftReply[] }>("POST", "/drafts", request)).runs;
  }
}
