import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const BYTES_PER_MS = 10e6 / 8 / 1000;
const SLICE_BYTES = 8192;

/**
 * A TCP proxy whose connections share 10 Mbit/s towards the browser, with no added latency. Unlike the
 * browser's own emulation, it counts every byte on the wire, the websocket's too. It serves `extras`
 * (path to content type, body and cache-control) itself, at full speed.
 */
export async function slowLink(target, extras) {
  const { hostname, port } = new URL(target);
  const link = { received: {} };
  let freeAt = 0;

  const proxy = createServer({ noDelay: true }, async (browser) => {
    const server = connect({ host: hostname, port, noDelay: true });
    let path;
    browser.on("data", (bytes) => {
      path = bytes.toString("latin1").match(/^GET ([^ ?]+)/)?.[1] ?? path;
      if (!extras[path]) return server.write(bytes);
      const [type, body, caching = "no-cache"] = extras[path];
      const headers = `content-type: ${type}; charset=utf-8\r\ncache-control: ${caching}\r\ncontent-length: ${Buffer.byteLength(body)}`;
      browser.write(`HTTP/1.1 200 OK\r\n${headers}\r\n\r\n${body}`);
    });
    for (const event of ["error", "close"]) browser.on(event, () => server.destroy());
    try {
      for await (const bytes of server) {
        for (let start = 0; start < bytes.length && browser.writable; start += SLICE_BYTES) {
          const slice = bytes.subarray(start, start + SLICE_BYTES);
          // A timer that fires a little late must not slow the link.
          freeAt = Math.max(freeAt, performance.now() - 2) + slice.length / BYTES_PER_MS;
          if (freeAt > performance.now()) await sleep(freeAt - performance.now());
          link.received[path] = (link.received[path] ?? 0) + slice.length;
          browser.write(slice);
        }
      }
    } catch {
      // The browser hung up.
    }
    browser.end();
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  return Object.assign(link, { url: `http://127.0.0.1:${proxy.address().port}` });
}
