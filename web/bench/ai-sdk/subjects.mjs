// The two ways to keep an AI SDK agent's chats. Starting one gives:
//   app: the process of app.mjs          pids(): the processes whose CPU counts
//   open(messages): a chat with these messages, as { id, send(body, onText), close() }
import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { build } from "esbuild";
import { createParser } from "eventsource-parser";
import { createDatabase, repository, startServer } from "../../test/support/index.mjs";
import { startRedis, subscribeBySocket } from "../streaming/subjects.mjs";
import { postgresPids } from "../support/measures.mjs";

async function startApp(settings, env) {
  const app = fork(new URL("app.mjs", import.meta.url), [JSON.stringify(settings)], {
    env: { ...process.env, ...env },
  });
  const [url] = await once(app, "message");
  const post = async (body) =>
    (await once(request(url, { method: "POST" }).end(JSON.stringify(body)), "response"))[0];
  return Object.assign(app, { url, post });
}

export const userMessage = (text) => ({ id: randomUUID(), role: "user", parts: [{ type: "text", text }] });

export async function startChatfold() {
  const server = await startServer({ database: (await createDatabase()).url });
  const bundle = join(repository, "web/.cache/agent.mjs");
  const entryPoints = [join(repository, "web/src/agent/index.ts")];
  await build({ entryPoints, outfile: bundle, bundle: true, format: "esm", packages: "external" });
  const app = await startApp({ kind: "chatfold", url: server.url, token: server.token, bundle });
  return {
    app,
    server,
    pids: () => [app.pid, server.pid, ...postgresPids()],
    async open(old) {
      const id = randomUUID();
      const { workflow } = await json(await app.post({ id, old }));
      let onText;
      const { close } = await subscribeBySocket(server, workflow, (text) => onText?.(text));
      async function send(body, listener) {
        onText = listener;
        await json(await app.post({ id, workflow, message: userMessage("And then?"), ...body }));
      }
      return { id: workflow, send, close };
    },
    close: () => app.kill() && server.close(),
  };
}

export async function startRecipe() {
  const redis = await startRedis();
  const app = await startApp(
    { kind: "recipe", database: (await createDatabase()).url },
    { REDIS_URL: redis.url },
  );
  return {
    app,
    pids: () => [app.pid, redis.pid, ...postgresPids()],
    async open(old) {
      const id = randomUUID();
      await json(await app.post({ id, old }));
      async function send(body, onText) {
        const onEvent = ({ data }) => data.includes('"text-delta"') && onText(JSON.parse(data).delta);
        const response = await app.post({ id, message: userMessage("And then?"), ...body });
        response
          .setEncoding("utf8")
          .on("data", createParser({ onEvent }).feed)
          .on("error", () => {}); // closing it is one
      }
      return { id, send, close() {} };
    },
    close: () => app.kill() && once(app, "exit").then(() => redis.kill()),
  };
}
