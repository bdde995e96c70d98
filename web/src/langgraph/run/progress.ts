// What a running tool or node is doing: the calls of the subagent in it, and what it gives `config.writer`.
import type { Drafts } from "../../agent/drafts.ts";
import type { Running } from "../../agent/turns.ts";
import { plain } from "../json.ts";

// These keep it within what the server takes.
const MOST_STEPS = 12;
const LONGEST_ARGS = 200;
const LONGEST_PROGRESS = 16 * 1024;

interface Work {
  running: Running;
  steps: Map<string, { name: string; args: string; status: string }>;
}

/** The work that a runnable is part of, and whether it is inside a graph there that the server was not told of. */
interface Place {
  key: string;
  isInUnknownGraph?: boolean;
}

export class Progress {
  readonly #drafts: Drafts;
  /** By the key of its draft, which is the id of its run. */
  readonly #works = new Map<string, Work>();
  readonly #places = new Map<string, Place>();

  constructor(drafts: Drafts) {
    this.#drafts = drafts;
  }

  /** Follows a tool or a node, of which the server has said that its progress may show. */
  begin(key: string, running: Running): void {
    this.#works.set(key, { running, steps: new Map() });
    this.#places.set(key, { key });
  }

  /** A runnable that is neither the agent's node nor its tool belongs to the work of its parent. */
  enter(runId: string, parentId: string | undefined, { isNode = false } = {}): void {
    const place = this.#places.get(parentId as string);
    if (place) this.#places.set(runId, isNode ? { ...place, isInUnknownGraph: true } : place);
  }

  leave(runId: string): void {
    this.#places.delete(runId);
  }

  /** A call that is being made has passed the subagent's own guardrails. Its words and results may not have. */
  beginStep(runId: string, parentId: string | undefined, name: string, args: string): void {
    this.enter(runId, parentId);
    this.#change(runId, ({ steps }) => {
      steps.set(runId, { name, args: args.slice(0, LONGEST_ARGS), status: "running" });
      if (steps.size > MOST_STEPS) steps.delete(steps.keys().next().value as string);
    });
  }

  end(runId: string, status = "success"): void {
    const step = this.#works.get(this.#places.get(runId)?.key ?? "")?.steps.get(runId);
    if (step) this.#change(runId, ({ steps }) => steps.set(runId, { ...step, status }));
    this.#works.delete(runId);
    this.leave(runId);
  }

  write(runId: string, value: unknown): void {
    if (this.#places.get(runId)?.isInUnknownGraph) return;
    this.#change(runId, ({ running }) => {
      const { progress } = plain({ progress: value });
      running.progress = (JSON.stringify(progress)?.length ?? 0) > LONGEST_PROGRESS ? undefined : progress;
    });
  }

  #change(runId: string, change: (work: Work) => void): void {
    const key = this.#places.get(runId)?.key ?? "";
    const work = this.#works.get(key);
    if (!work) return;
    change(work);
    const steps = work.steps.size > 0 ? [...work.steps.values()] : undefined;
    this.#drafts.showRunning(key, { ...work.running, steps });
  }
}
