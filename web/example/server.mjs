// The whole application: each path is a chat, whose page posts to its own address. It has no sign-in, so it
// listens on loopback only. A real one checks that the thread is its user's.
import express from "express";
import { agent, saver, url } from "./agent.mjs";

const page = ({ workflow, token }) => `<!doctype html><html lang="en"><title>A chat</title>
  <meta name="viewport" content="width=device-width, interactive-widget=resizes-content">
  <script type="module" src="${url}/assets/panel.js"></script>
  <link rel="icon" href="data:,"><chatfold-panel composer attachments action="?" url="${url}"
  workflow="${workflow}" token="${token}" style="position: fixed; inset: 0; height: auto"></chatfold-panel>`;

const server = express()
  .use(express.json({ limit: "10mb" }))
  .get(/./, async ({ path }, res) => res.send(page(await saver.readerAccess(path, { ttlSeconds: 86_400 }))))
  .post(/./, async ({ path, body }, res) => res.json(await saver.handle(agent, path, body)))
  .use(({ status = 500, message }, _request, res, _next) => res.status(status).json({ message }))
  .listen(process.env.PORT ?? 3000, "127.0.0.1")
  .on("listening", () => console.log(`Open http://127.0.0.1:${server.address().port}`));

// Answers that are under way get a moment to finish. What is left of them stays in their chats.
for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, () => saver.drain().then(() => process.exit()));
