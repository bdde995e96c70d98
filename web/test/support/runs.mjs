import { randomUUID } from "node:crypto";

/** Starts a run in a Writer's chat, through the routes that any writer may use. */
export async function startRun({ server, id: workflow }, id = randomUUID()) {
  await server.request("POST", `/${workflow}/runs`, { id, holder: randomUUID() });
  return new RunWriter(server, workflow, id);
}

class RunWriter {
  #version = 0;

  constructor(server, workflow, id) {
    this.server = server;
    this.workflow = workflow;
    this.id = id;
  }

  /** Sends changes to the drafts, and returns the server's reply for this run. */
  async change(...changes) {
    const from = this.#version;
    if (changes.length > 0) this.#version++;
    const news = { workflow: this.workflow, run: this.id, from, to: this.#version, changes };
    const { runs } = await this.server.request("POST", "/drafts", { runs: [news] });
    return runs[0];
  }

  /** Appends to the text of the draft that has this key. */
  say(draft, text) {
    return this.change({ draft, part: 0, type: "text", text });
  }

  end(state = "finished", fields = {}) {
    return this.server.request("POST", `/${this.workflow}/runs/end`, { run: this.id, state, ...fields });
  }

  /** Ends as waiting for these interrupts, given as values by id. */
  ask(values) {
    return this.end("waiting", { interrupts: Object.entries(values).map(([id, value]) => ({ id, value })) });
  }
}
