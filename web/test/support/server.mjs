import { execFile, spawn } from "node:child_process";
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { binary, repository } from "./binary.mjs";

const run = promisify(execFile);

export const API = "/api/v4/ai/duo_workflows/workflows";

/** Starts `chatfold serve` on a free port. `database` defaults to a scratch SQLite file; `args` are more flags. */
export async function startServer(options = {}) {
  const server = new Server(options);
  await server.start();
  return server;
}

class Server {
  url;
  #directory = mkdtempSync(join(tmpdir(), "chatfold-test-"));
  #process;
  #args;

  constructor({ database = join(this.#directory, "chatfold.db"), token = randomUUID(), args = [] }) {
    this.database = database;
    this.token = token;
    this.#args = args;
  }

  get pid() {
    return this.#process.pid;
  }

  /** Starts the process. After `stop` it comes back on the same port. */
  async start() {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const child = spawn(binary(), ["serve", "--listen", listen, "--database", this.database, ...this.#args], {
      cwd: this.#directory,
      env: { ...process.env, CHATFOLD_TOKEN: this.token },
      stdio: ["ignore", "pipe", "pipe"],
    });
    this.#process = child;
    this.log = "";
    child.stderr.on("data", (text) => {
      this.log += text;
    });
    const kill = () => child.kill("SIGKILL");
    process.once("exit", kill);
    child.once("exit", () => process.off("exit", kill));

    const line = await new Promise((resolve, reject) => {
      createInterface(child.stdout).once("line", resolve);
      child.once("error", reject);
      child.once("close", (code) => reject(new Error(`chatfold serve exited with ${code}: ${this.log}`)));
    });
    this.url = line.match(/http:\S+/)[0];
  }

  /** Ends the process, and keeps its database. */
  async stop(signal = "SIGTERM") {
    if (this.#process.kill(signal)) await once(this.#process, "exit");
  }

  async restart() {
    await this.stop();
    await this.start();
  }

  /** Ends the process, and removes its scratch files. */
  async close() {
    await this.stop("SIGKILL");
    rmSync(this.#directory, { recursive: true, force: true });
  }

  /** Calls a route under the API's base with the service token, and returns the Response. */
  fetch(method, path, body) {
    return fetch(`${this.url}${API}${path}`, {
      method,
      headers: { authorization: `Bearer ${this.token}`, "content-type": "application/json" },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
  }

  /** Like `fetch`, but returns the parsed reply, and throws unless it is a success. */
  async request(method, path, body) {
    const response = await this.fetch(method, path, body);
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text ? JSON.parse(text) : undefined;
  }

  /** Returns the new workflow's id. */
  async createWorkflow(fields = {}) {
    return (await this.request("POST", "", fields)).id;
  }

  async messages(workflow) {
    return (await this.request("GET", `/${workflow}/messages`)).messages;
  }

  /** A reader token made by the server. */
  async readerToken(workflow, ttlSeconds) {
    return (await this.request("POST", `/${workflow}/tokens`, { ttl_seconds: ttlSeconds })).token;
  }

  /** A reader token signed as an application would. A negative lifetime gives an expired one. */
  signToken(workflows, ttlSeconds = 3600) {
    const claims = {
      workflows,
      iat: Math.floor(Date.now() / 1000),
      exp: Math.ceil(Date.now() / 1000) + ttlSeconds,
    };
    const signed = [{ alg: "HS256", typ: "JWT" }, claims]
      .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
      .join(".");
    return `${signed}.${createHmac("sha256", this.token).update(signed).digest("base64url")}`;
  }

  /** Imports a workflow file, and returns the workflow's id. */
  async importFile(file, ...flags) {
    const env = { ...process.env, CHATFOLD_TOKEN: this.token };
    const { stdout } = await run(binary(), ["import", file, "--url", this.url, ...flags], { env });
    return Number(stdout);
  }

  /** Exports a workflow, and imports it under `key`. */
  async copy(workflow, key) {
    const file = join(this.#directory, `${key}.jsonl`);
    writeFileSync(file, await (await this.fetch("GET", `/${workflow}/export`)).text());
    return this.importFile(file, "--key", key);
  }

  /** Generates and imports a workload, such as "long-chat", and returns the workflow's id. */
  async importWorkload(name, scale = 1) {
    const file = join(this.#directory, `${name}.jsonl`);
    const generate = 'go run ./server/internal/workload/generate "$1" -scale "$2" > "$3"';
    await run("sh", ["-c", generate, "sh", name, String(scale), file], { cwd: repository });
    return this.importFile(file).finally(() => rmSync(file));
  }
}
