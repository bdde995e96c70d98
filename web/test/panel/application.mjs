import { expect } from "vitest";
import { startRun } from "../support/index.mjs";

/** Stands in for an application's action route. By default it accepts each action, and starts its run. */
export class Application {
  /** The actions posted so far. */
  actions = [];
  /** The latest run that an action started. */
  run;
  /** Answers an action, with what Playwright's `fulfill` takes. If it throws, the connection breaks. */
  reply = (action) => this.accept(action);

  constructor(chat) {
    this.chat = chat;
  }

  /** Opens a panel that posts here. */
  embed(stage, { attributes = "", prepare, ...options } = {}) {
    return stage.embed(this.chat, {
      ...options,
      attributes: `composer action="/action" ${attributes}`,
      prepare: (fresh) =>
        Promise.all([
          fresh.route("**/action", (route) => this.serve(route)),
          withoutModule(fresh),
          prepare?.(fresh),
        ]),
    });
  }

  /** Like `embed`, and waits for the whole history. */
  async open(stage, options) {
    const page = await this.embed(stage, options);
    await page.waitForSelector("article:not([aria-setsize='-1'])");
    return page;
  }

  async accept({ type, id, run }) {
    if (type === "stop") await this.chat.server.request("POST", `/${this.chat.id}/runs/stop`, { run });
    else this.run = await startRun(this.chat, id);
    return { status: 202 };
  }

  /** Waits until the newest action matches, and has its run. */
  async received(fields) {
    await expect.poll(() => this.actions.at(-1)).toMatchObject(fields);
    await expect.poll(() => this.run?.id).toBe(this.actions.at(-1).id);
    return this.actions.at(-1);
  }

  /** Handles Playwright's route for an action. */
  async serve(route) {
    const action = route.request().postDataJSON();
    this.actions.push(action);
    try {
      await route.fulfill(await this.reply(action));
    } catch {
      await route.abort().catch(() => {});
    }
  }
}

/** Compiling the module takes longer than most tests. The server folds instead. */
function withoutModule(page) {
  return page.route("**/fold.wasm", (route) => route.abort());
}

export const composerOf = (page) => page.getByRole("textbox", { name: "Message", exact: true });
export const statusOf = (page) => page.locator(".bar [role=status]").innerText();

export async function send(page, text) {
  await composerOf(page).fill(text);
  await composerOf(page).press("Enter");
}

/** A value of the human-in-the-loop middleware, as JavaScript spells it. */
export function approval(calls, allowedDecisions = ["approve", "edit", "reject"]) {
  const names = Object.keys(calls);
  return {
    actionRequests: names.map((name) => ({ name, args: calls[name] })),
    reviewConfigs: names.map((actionName) => ({ actionName, allowedDecisions })),
  };
}
