// The server's routes for a turn, which are the same for every kind of agent.
import type { Entry } from "./entry.ts";
import type { Fields } from "./fields.ts";
import type { Http } from "./http.ts";

/** What the server needs before it can do a request. */
export interface Ask {
  entries?: { entry: Entry; message?: Fields }[];
  message?: string;
  tasks?: boolean;
  state?: string;
  workflow?: number;
}

/** Answers an ask, with fields for the request's `given`. */
export type Answerer = (ask: Ask) => Promise<Fields>;

export interface Plan {
  do: "send" | "resume" | "continue" | "nothing" | "call";
  input?: Fields;
  memo?: string;
  from: string;
  newest: string;
  messages?: Fields[];
  saved?: boolean;
  answers?: Fields;
  closes?: boolean;
  follows_lost?: boolean;
  header?: object | null;
  epoch?: number;
}

export interface Voice {
  streams?: boolean;
  suspects?: string[];
  progress?: boolean;
}

export interface Begun {
  workflow: number;
  key: string;
  run?: string;
  share?: { id: string; token: string };
  /** With a plan, the caller holds the run. */
  plan?: Plan;
  voices?: Record<string, Voice>;
}

export type EndState = "finished" | "waiting" | "stopped" | "failed" | "lost";

export interface Ending extends Fields {
  run: string;
  state: EndState;
}

export interface Running {
  type: "tool" | "subgraph";
  name: string;
  id?: string;
  steps?: unknown[];
  progress?: unknown;
}

export interface DraftUpdate {
  draft: string;
  events?: unknown[];
  end?: boolean;
  running?: Running;
  drop?: boolean;
}

/** Takes a run's drafts from one version to another. Without updates, it only renews the lease. */
export interface RunUpdate {
  workflow: number;
  run: string;
  from: number;
  to: number;
  memo?: string;
  updates?: DraftUpdate[];
}

export interface RunReply {
  version: number;
  memo?: string;
  stop?: boolean;
  ended?: boolean;
  save?: boolean;
}

/** How a stateless agent's run stands after its events. */
export interface Saved {
  saved: number;
  memo: string;
  state: EndState | "running";
  error: string | null;
}

/** Well under a lease, so that one silent node does not cost a run its thread. */
const DRAFTS_TIMEOUT_MS = 3000;

export class Turns {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  begin(request: Fields, answer: Answerer): Promise<Begun> {
    return this.#post("/turns", (given) => ({ given, ...request }), answer);
  }

  write(workflow: number, checkpoint: object, turn: Fields | undefined, answer: Answerer) {
    const bodyOf = (given?: Fields) => ({ turn: turn && { given, ...turn }, ...checkpoint });
    return this.#post<{ turn?: { held?: string[]; warnings?: string[] } }>(
      `/${workflow}/checkpoints`,
      bodyOf,
      answer,
    );
  }

  close(workflow: number, request: Fields, answer: Answerer) {
    type Closed = { additions: { id?: string; message?: Fields }[] | null };
    return this.#post<Closed>(`/${workflow}/turns/close`, (given) => ({ ...request, given }), answer);
  }

  async end(workflow: number, ending: Ending, answer: Answerer): Promise<void> {
    await this.#post(`/${workflow}/turns/end`, (given) => ({ ...ending, given }), answer);
  }

  save(workflow: number, body: Fields): Promise<Saved> {
    return this.#http.request("POST", `/${workflow}/turns/events`, { body });
  }

  async sendDrafts(runs: RunUpdate[]): Promise<RunReply[]> {
    const request = { body: { runs }, retries: 0, timeoutMs: DRAFTS_TIMEOUT_MS };
    return (await this.#http.request<{ runs: RunReply[] }>("POST", "/drafts", request)).runs;
  }

  /** Each ask is for something new, so this ends. */
  async #post<Reply>(path: string, bodyOf: (given?: Fields) => object, answer: Answerer): Promise<Reply> {
    for (let given: Fields | undefined; ; ) {
      const reply = await this.#http.request<Reply & { ask?: Ask }>("POST", path, { body: bodyOf(given) });
      if (!reply.ask) return reply;
      const more = await answer(reply.ask);
      given = { ...given, ...more, entries: { ...(given?.entries as Fields), ...(more.entries as Fields) } };
    }
  }
}
