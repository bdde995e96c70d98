// An application with one AI SDK agent, kept by chatfold or by the AI SDK's own recipe. It tells its parent its URL.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { createUIMessageStream, generateId, pipeUIMessageStreamToResponse } from "ai";
import { now, tokenAt } from "../streaming/tokens.mjs";

/** The answers that wait, after their first token, for the parent's word. */
const waiting = [];

/** The events that streamText would give. It would cost both the same, and far more than all the rest. */
function answer({ holds }) {
  function start(stream) {
    const say = (index) => stream.enqueue({ type: "text-delta", id: "t", delta: tokenAt(index) });
    for (const event of [{ type: "start" }, { type: "start-step" }, { type: "text-start", id: "t" }])
      stream.enqueue(event);
    say(0);
    if (holds) return waiting.push(say);
    setTimeout(() => {
      for (const event of [{ type: "text-end", id: "t" }, { type: "finish-step" }, { type: "finish" }])
        stream.enqueue(event);
      stream.close();
    }, 100);
  }
  return new ReadableStream({ start });
}

/** The answers take turns, evenly spread. */
function generate({ tokens, rate }) {
  const [startsAt, count] = [now(), waiting.length];
  let sent = 0;
  const timer = setInterval(() => {
    const due = Math.min(count * tokens, ((now() - startsAt) * count * rate) / 1000);
    for (; sent < due; sent++) waiting[sent % count](1 + Math.floor(sent / count));
    if (sent >= count * tokens) clearInterval(timer);
  }, 2);
}

const routes = {
  async chatfold({ url, token, bundle }) {
    const { Chatfold } = await import(bundle);
    const chats = new Chatfold({ url, token, format: "ai-sdk" });
    return async ({ id, workflow, message, old, ...body }, response) => {
      const action = { type: "send", workflow, id: message?.id, text: message?.parts[0].text, body };
      response.end(
        JSON.stringify(await (old ? chats.importMessages(id, old) : chats.handle(answer, id, action))),
      );
    };
  },

  /** As in the AI SDK's guide "Chatbot Resume Streams", which waits for no save. */
  async recipe({ database }) {
    const [{ createResumableStreamContext }, { default: pg }] = [
      await import("resumable-stream"),
      await import("pg"),
    ];
    const streams = createResumableStreamContext({ waitUntil: null });
    const sql = new pg.Pool({ connectionString: database });
    await sql.query("CREATE TABLE chats (id text PRIMARY KEY, messages jsonb, stream text)");
    const upsert =
      "INSERT INTO chats VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET messages = $2, stream = NULL";
    const save = (id, messages) => sql.query(upsert, [id, JSON.stringify(messages)]);
    return async ({ id, message, old, ...body }, response) => {
      if (old) return save(id, old).then(() => response.end("{}"));
      const [chat] = (await sql.query("SELECT messages FROM chats WHERE id = $1", [id])).rows;
      if (!message)
        return response.setHeader("content-encoding", "gzip").end(gzipSync(JSON.stringify(chat.messages)));
      const messages = [...chat.messages, message];
      void save(id, messages);
      const stream = createUIMessageStream({
        originalMessages: messages,
        execute: ({ writer }) => writer.merge(answer(body)),
        onFinish: ({ messages }) => void save(id, messages),
      });
      async function consumeSseStream({ stream }) {
        const streamId = generateId();
        await streams.createNewResumableStream(streamId, () => stream);
        await sql.query("UPDATE chats SET stream = $2 WHERE id = $1", [id, streamId]);
      }
      pipeUIMessageStreamToResponse({ response, stream, consumeSseStream });
    };
  },
};

const settings = JSON.parse(process.argv[2]);
const route = await routes[settings.kind](settings);
const server = createServer(async (request, response) =>
  route(request.method === "GET" ? { id: request.url.split("/").at(-1) } : await json(request), response),
);
await once(server.listen(0, "127.0.0.1"), "listening");
process.on("message", generate);
process.on("disconnect", () => process.exit());
process.send(`http://127.0.0.1:${server.address().port}`);
