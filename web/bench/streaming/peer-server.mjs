// The process that a peer's subscribers connect to. It tells its parent its URL.
import { once } from "node:events";
import { createServer } from "node:http";

const servers = {
  /** The other node of an application: it resumes a stream from Redis, as server-sent events. */
  async resumable() {
    const { createResumableStreamContext } = await import("resumable-stream");
    const context = createResumableStreamContext({ waitUntil: null });
    const server = createServer(async (request, response) => {
      const stream = await context.resumeExistingStream(request.url.slice(1));
      response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
      for await (const text of stream) response.write(`data:${text}\n\n`);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${server.address().port}`;
  },

  /** In memory, which is its cheapest: on disk it syncs every append. */
  async durable() {
    const { DurableStreamTestServer } = await import("@durable-streams/server");
    return new DurableStreamTestServer({ port: 0, host: "127.0.0.1" }).start();
  },
};

process.on("disconnect", () => process.exit());
process.send(await servers[process.argv[2]]());
