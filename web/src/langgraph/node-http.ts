import http from "node:http";
import https from "node:https";
import type { Incoming, Outgoing } from "../agent/http.ts";

/** Not fetch, which took a third of a short turn's CPU time. Node's agents keep connections alive. */
export function sendByNode({ url, method, headers, body, timeoutMs }: Outgoing): Promise<Incoming> {
  return new Promise((resolve, reject) => {
    const transport = url.startsWith("https:") ? https : http;
    const request = transport.request(url, { method, headers, timeout: timeoutMs });
    request.on("error", reject);
    request.on("timeout", () => request.destroy(new Error(`silent for ${timeoutMs} ms`)));
    request.on("response", (response) => {
      const chunks: Buffer[] = [];
      response.on("error", reject);
      response.on("data", (chunk) => chunks.push(chunk));
      response.on("end", () => {
        const text = Buffer.concat(chunks).toString();
        resolve({
          status: response.statusCode ?? 0,
          statusText: response.statusMessage ?? "",
          retryAfter: response.headers["retry-after"],
          text,
        });
      });
    });
    request.end(body);
  });
}
