import { describe, test } from "vitest";
import { languages } from "./support/examples.mjs";
import { expectGuideToWork } from "./support/guide.mjs";
import { skipBrowser } from "./support/index.mjs";

describe.skipIf(skipBrowser())("the guide", () => {
  test.each(languages)("gives an app for many users in %s", { timeout: 180_000 }, (language) =>
    expectGuideToWork(language),
  );
});
