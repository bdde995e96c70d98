import { describe, expect, test } from "vitest";
import { languages } from "./support/examples.mjs";
import { expectGuideToWork } from "./support/guide.mjs";
import { skipBrowser } from "./support/index.mjs";

async function twoTabsAgree(page) {
  const other = await page.context().newPage();
  const [sockets, network] = [[], { isCut: false }];
  await other.route("**/api/**", (route) => (network.isCut ? route.abort() : route.continue()));
  await other.routeWebSocket(/subscribe/, (socket) =>
    network.isCut ? socket.close() : sockets.push(socket, socket.connectToServer()),
  );
  await other.goto(page.url());
  const press = (tab, name) => tab.getByRole("button", { name, exact: true }).last().click();
  const status = (tab) => tab.locator(".status").innerText();
  const last = (tab) => tab.locator("article .prose").last().innerText();
  const say = (text) =>
    page
      .getByRole("textbox", { name: "Message" })
      .fill(text)
      .then(() => press(page, "Send"));

  for (const service of ["shop", "blog"]) {
    await say(`Deploy the ${service}`);
    await press(other, "Approve");
    await expect.poll(() => last(page)).toContain(`${service} is live.`);
    await expect.poll(() => status(page)).toBe("Ready");
  }
  await say("Count");
  await expect.poll(() => last(other)).toContain("1 2 3");
  network.isCut = true;
  await Promise.all(sockets.map((socket) => socket.close()));
  await expect.poll(() => status(other)).toContain("Offline");
  network.isCut = false;
  await press(other, "Stop");
  for (const tab of [page, other]) await expect.poll(() => status(tab)).toBe("Stopped");
  await expect.poll(async () => (await last(other)) === (await last(page))).toBe(true);
}

describe.skipIf(skipBrowser())("the guide", { timeout: 180_000 }, () => {
  test.each(languages)("gives an app for many users in %s", (language) => expectGuideToWork(language));

  test("gives one with the AI SDK, whose tabs agree after the network was cut", () =>
    expectGuideToWork("the AI SDK", { more: twoTabsAgree }));

  test.runIf(languages.includes("Python"))("gives one with an AG-UI endpoint, whose tabs agree too", () =>
    expectGuideToWork("an AG-UI endpoint", { more: twoTabsAgree }),
  );
});
