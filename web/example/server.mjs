// The whole application: each path is a chat, whose page posts to its own address. It has no sign-in, so it
// listens on loopback only. A real one checks that the thread is its user's.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { agent, saver, url } from "./agent.mjs";

const page = ({ workflow, token }) => `<!doctype html><html lang="en"><title>A chat</title>
  <meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
  <script type="module" src="${url}/assets/panel.js"></script>
  <chatfold-panel composer attachments action="?" url="${url}" workflow="${workflow}" token="${token}"
    style="position: fixed; inset: 0; height: auto"></chatfold-panel>`;

async function answer(request) {
  const [thread] = request.url.split("?");
  // Other sites cannot post JSON here without asking first.
  if (request.headers["content-type"] !== "application/json")
    return ["text/html", page(await saver.readerAccess(thread, { ttlSeconds: 86_400 }))];
  return ["application/json", JSON.stringify(await saver.handle(agent, thread, await json(request)))];
}

const server = createServer(async (request, response) => {
  const [type, body, status = 200] = await answer(request).catch((error) => [
    "text/plain",
    error.message,
    error.status ?? 500,
  ]);
  response.writeHead(status, { "content-type": `${type}; charset=utf-8` }).end(body);
});
server.listen(process.env.PORT ?? 3000, "127.0.0.1", () =>
  console.log(`Open http://127.0.0.1:${server.address().port}`),
);
