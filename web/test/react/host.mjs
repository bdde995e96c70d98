// An application's server: its page with one bundled script, and its routes.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { afterAll, beforeAll } from "vitest";
import { launchBrowser, startServer } from "../support/index.mjs";

const PAGE = `<!doctype html><meta name="viewport" content="width=device-width">
  <div id="app"></div><script type="module" src="/app.js"></script>`;

export const PHONE = { viewport: { width: 360, height: 640 }, isMobile: true, hasTouch: true };

async function bundle(file, options) {
  const entryPoints = [fileURLToPath(new URL(file, import.meta.url))];
  return (await build({ entryPoints, bundle: true, write: false, ...options })).outputFiles[0].text;
}

/** For the calling suite. A test sets `handle(action, request)`, and `chat(body, response)` for the plain route. */
export function useHost(app) {
  const context = {};
  let script;
  const host = createServer(async (request, response) => {
    if (request.url === "/api/chat") return context.chat(await json(request), response);
    if (request.url === "/action") {
      const reply = await context.handle(await json(request), request).catch(({ status, message }) => {
        response.statusCode = status;
        return { message };
      });
      return response.end(JSON.stringify(reply));
    }
    const isScript = request.url === "/app.js";
    response.setHeader("content-type", `text/${isScript ? "javascript" : "html"}; charset=utf-8`);
    response.end(isScript ? script : PAGE);
  });
  beforeAll(async () => {
    await once(host.listen(0, "127.0.0.1"), "listening");
    const origin = `http://127.0.0.1:${host.address().port}`;
    context.origin = origin;
    context.address = (query) => `${origin}/?${new URLSearchParams({ url: context.server.url, ...query })}`;
    const define = { WORKER_SOURCE: JSON.stringify(await bundle("../../src/client/worker.ts")) };
    [context.server, context.browser, script] = await Promise.all([
      startServer({ args: ["--allow-origin", origin] }),
      launchBrowser(),
      bundle(app, { format: "esm", jsx: "automatic", define }),
    ]);
  });
  afterAll(() => Promise.all([context.browser?.close(), context.server?.close(), host.close()]));
  return context;
}
