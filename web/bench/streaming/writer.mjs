// The application's process: it plays the models, and hands each token to one subject's writer.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { dueAt, now, tokenAt } from "./tokens.mjs";

/** Each returns a function that opens an answer, which returns a function that takes a token. */
const writers = {
  async chatfold({ url, token, bundle }) {
    const { DraftSender, Drafts, Http, Turns, sendByNode } = await import(bundle);
    const http = new Http(url, token, 3, undefined, sendByNode);
    const sender = new DraftSender(
      new Turns(http),
      { format: "langchain.js", reasoning: false },
      console.error,
    );
    const leases = [];
    return async (workflow, index) => {
      // The last round's runs would count among the sender's.
      for (const lease of index === 0 ? leases.splice(0) : []) {
        sender.remove(lease);
        await http.request("POST", `/${lease.workflow}/runs/end`, {
          body: { run: lease.id, state: "finished" },
        });
      }
      const lease = { workflow, id: randomUUID(), drafts: new Drafts({ isShown: true }), hear() {} };
      await http.request("POST", `/${workflow}/runs`, { body: { id: lease.id, holder: randomUUID() } });
      sender.add(lease);
      leases.push(lease);
      const draft = randomUUID();
      return (text) => lease.drafts.add(draft, text);
    };
  },

  async resumable() {
    const { createResumableStreamContext } = await import("resumable-stream");
    const context = createResumableStreamContext({ waitUntil: null });
    return async (id) => {
      let controller;
      const source = new ReadableStream({ start: (given) => (controller = given) });
      const stream = await context.createNewResumableStream(id, () => source);
      await stream.cancel(); // the tab that asked is gone, so only the subscriber costs anything
      return (text) => controller.enqueue(text);
    };
  },

  async durable({ url }) {
    const { DurableStream, IdempotentProducer } = await import("@durable-streams/client");
    return async (id) => {
      const stream = await DurableStream.create({ url: `${url}/${id}`, contentType: "text/plain" });
      // It batches for as long as chatfold's writer does under load. Its default of 5 ms costs more.
      const producer = new IdempotentProducer(stream, id, { lingerMs: 40, onError: console.error });
      return (text) => producer.append(text);
    };
  },
};

async function generate(answers, plan) {
  const total = plan.answers * plan.tokens;
  for (let sent = 0; sent < total; ) {
    await sleep(2);
    const time = now();
    for (; sent < total; sent++) {
      const [answer, index] = [sent % plan.answers, Math.floor(sent / plan.answers)];
      if (dueAt(plan, answer, index) > time) break;
      answers[answer](tokenAt(index));
    }
  }
}

const settings = JSON.parse(process.argv[2]);
const open = await writers[settings.kind](settings);
let answers = [];
process.on("message", async ({ ids, plan }) => {
  if (plan) return generate(answers, plan);
  answers = [];
  for (const id of ids) answers.push(await open(id, answers.length));
  process.send("opened");
});
process.on("disconnect", () => process.exit());
process.send("ready");
