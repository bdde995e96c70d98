import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "vitest";
import { skipReleased, source } from "../released/source.mjs";
import { message, skipBrowser } from "../support/index.mjs";
import { say, useWorld } from "./world.mjs";

describe.skipIf(skipReleased() || skipBrowser())("beside the released client in one origin", () => {
  const world = useWorld();

  test("both read right whichever stored the copy, through edits and a fork that undoes one", async () => {
    const bundle = join(source, "server/internal/assets/static");
    for (const name of readdirSync(bundle)) {
      world.gateway.serve(`/released/${name}`, "text/javascript", readFileSync(join(bundle, name)));
    }
    const chat = await world.chat("question");
    const options = { workflow: chat.id, token: world.server.signToken([chat.id]), fold: "server" };
    const [older, newer] = [await world.tab({ scriptURL: "/released/client.js" }), await world.tab()];
    const visit = async (...tabs) => {
      for (const tab of tabs) {
        await tab.start(options);
        await tab.until({ connection: "live" });
        await tab.agreesWith(world.server);
        await tab.page.evaluate(() => chat.close());
      }
    };
    const answer = message("agent", "first");
    const edit = (content) => chat.append([{ ...answer, content, chatfold: { edit: true } }]);

    await chat.append([answer]);
    await visit(older, newer);
    const fork = await edit("second");
    await visit(newer, older, newer);
    await edit("third");
    await say(chat, "more");
    await visit(older, newer, older);
    await chat.write({ parent: fork });
    await visit(newer, older);
  });
});
