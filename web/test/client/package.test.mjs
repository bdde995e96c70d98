import { execFile } from "node:child_process";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { repository, skipBrowser } from "../support/index.mjs";
import { say, useWorld } from "./world.mjs";

const ALSO_INSTALLED = ["@langchain/langgraph", "@types/react", "react-dom"];

const web = join(repository, "web");
const project = mkdtempSync(join(tmpdir(), "chatfold-package-"));
const tool = (name) => join(web, "node_modules/.bin", name);
let tarball;

/** Returns what the command printed, and throws with it if the command fails. */
async function run(cwd, command, ...args) {
  const { stdout } = await promisify(execFile)(command, args, { cwd }).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return stdout;
}

/** Installs the tarball as npm would, but links what it declares from web/, so that no registry is needed. */
beforeAll(async () => {
  const installed = join(project, "node_modules/chatfold");
  mkdirSync(installed, { recursive: true });
  await run(web, "npm", "pack", "--pack-destination", project);
  tarball = readdirSync(project).find((name) => name.endsWith(".tgz"));
  await run(project, "tar", "-xzf", tarball, "-C", installed, "--strip-components=1");

  const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(installed, "package.json")));
  for (const name of new Set([...Object.keys({ ...dependencies, ...peerDependencies }), ...ALSO_INSTALLED])) {
    const link = join(project, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(web, "node_modules", name), link);
  }
  writeFileSync(join(project, "package.json"), '{"type": "module"}');
});
afterAll(() => rmSync(project, { recursive: true }));

describe("the npm package in an empty project", () => {
  test("Node imports the client and the saver", async () => {
    const script = `for (const entry of ["chatfold", "chatfold/langgraph"]) console.log(Object.keys(await import(entry)).join())`;
    const [client, saver] = (await run(project, process.execPath, "--input-type=module", "-e", script)).split(
      "\n",
    );
    expect(client).toBe("ActionError,Chat,ChatList,Conversation,feedbackOn,forget");
    expect(saver).toContain("ChatfoldSaver");
  });

  test("chatfold/agent needs nothing of Node.js, and no framework", async () => {
    const stdin = { contents: 'export * from "chatfold/agent";', resolveDir: project };
    const { metafile } = await build({ stdin, bundle: true, format: "esm", write: false, metafile: true });
    const packages = Object.keys(metafile.inputs).flatMap(
      (path) => path.match(/node_modules\/([^/]+)/)?.[1] ?? [],
    );
    expect([...new Set(packages)].sort()).toEqual(["chatfold", "eventsource-parser"]);
  });

  test("the entries have types", async () => {
    writeFileSync(
      join(project, "typed.ts"),
      `import { Chat, type ChatState } from "chatfold";
       import { ChatfoldSaver } from "chatfold/langgraph";
       import { Chatfold } from "chatfold/agent";
       const chats = new Chatfold({ url: "u", token: "t", format: "ai-sdk" });
       chats.handle(({ messages }, { signal }) => fetch("u", { body: messages[0].id, signal }), "1", {});
       // @ts-expect-error
       chats.handle(() => 42, "1", {});
       import "chatfold/panel";
       import { useChat } from "chatfold/react";
       import { useChatfoldRuntime } from "chatfold/assistant-ui";
       import type { UseChatHelpers } from "@ai-sdk/react";
       import type { UIMessage } from "ai";
       import { useChatfold } from "chatfold/ai-sdk";
       type Mine = UIMessage<{ at: number }>;
       const helpers: UseChatHelpers<Mine> = useChatfold<Mine>({ workflow: 1, token: "t", action: "/a" });
       // @ts-expect-error
       useChatfold({ workflow: 1, token: "t" }).sendMessage(42);
       import { useStream } from "@langchain/react";
       import { ChatfoldTransport, useChatfoldStream } from "chatfold/use-stream";
       useStream({ transport: new ChatfoldTransport({ workflow: 1, token: "t" }), threadId: "1" });
       useChatfoldStream<{ todos: string[] }>({ workflow: 1, token: "t" }).values.todos.join();
       useChatfoldRuntime(useChat({ workflow: 1, token: "t" })).thread.cancelRun();
       // @ts-expect-error
       useChat({ workflow: 1, token: "t" }).send(42);
       const state: ChatState = new Chat({ workflow: 1, token: async () => "t" }).state;
       // @ts-expect-error
       state.messages.push({});
       // @ts-expect-error
       new ChatfoldSaver(42);
       // @ts-expect-error
       document.createElement("chatfold-panel").token = 42;
       document.createElement("chatfold-panel").token = "t";`,
    );
    const options = ["--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext"];
    expect(await run(project, tool("tsc"), ...options, "typed.ts")).toBe("");
  });

  test("CommonJS TypeScript compiles and runs the README's line", async () => {
    writeFileSync(
      join(project, "agent.cts"),
      `import { MessagesAnnotation, StateGraph } from "@langchain/langgraph";
       import { BaseCheckpointSaver } from "@langchain/langgraph-checkpoint";
       import { ChatfoldSaver } from "chatfold/langgraph";
       const graph = new StateGraph(MessagesAnnotation).addNode("idle", () => ({})).addEdge("__start__", "idle");
       const agent = graph.compile({ checkpointer: new ChatfoldSaver({ url: "http://127.0.0.1:1", token: "t" }) });
       console.log(agent.checkpointer instanceof BaseCheckpointSaver);`,
    );
    await run(project, tool("tsc"), "--strict", "--skipLibCheck", "--module", "node16", "agent.cts");
    expect(await run(project, process.execPath, "--no-experimental-require-module", "agent.cjs")).toBe(
      "true\n",
    );
  });

  test("publint and arethetypeswrong find nothing", async () => {
    expect(await run(project, tool("publint"), "run", tarball, "--strict")).toContain("All good");
    expect(await run(project, tool("attw"), tarball, "--no-definitely-typed")).toContain("No problems found");
  });

  test("the hooks render on a server, where they open nothing", async () => {
    const script = `
      const { useChat, useChatList } = require("chatfold/react");
      const token = () => console.log("opened");
      const App = () => useChat({ url: "http://127.0.0.1:1", workflow: 1, token }).connection + useChatList({ token }).chats.length;
      console.log(require("react-dom/server").renderToString(require("react").createElement(App)));`;
    expect(await run(project, process.execPath, "--input-type=commonjs", "-e", script)).toBe("connecting0\n");
  });

  describe.skipIf(skipBrowser())("under a bundler", () => {
    const world = useWorld();

    test("the client folds in its worker, and the panel shows the chat", async () => {
      const { outputFiles } = await build({
        stdin: { contents: 'export * from "chatfold"; import "chatfold/panel";', resolveDir: project },
        bundle: true,
        format: "esm",
        write: false,
      });
      world.gateway.serve("/app.js", "text/javascript; charset=utf-8", outputFiles[0].text);
      const chat = await world.chat("one");
      const options = { workflow: chat.id, token: world.server.signToken([chat.id]) };
      const tab = await world.tab({ scriptURL: "/app.js" });
      await tab.start(options);
      await world.untilFolding(tab);
      await say(chat, "two");
      await tab.until({ contents: ["one", "two"] });
      expect(tab.items.at(-1)).toHaveProperty("value");

      await tab.page.evaluate((options) => {
        const panel = document.createElement("chatfold-panel");
        document.body.append(Object.assign(panel, options, { style: "height: 400px" }));
      }, options);
      await expect.poll(() => tab.page.locator("article").count()).toBe(2);
    });
  });
});
