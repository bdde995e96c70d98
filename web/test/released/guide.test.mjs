import { describe, test } from "vitest";
import { languages } from "../support/examples.mjs";
import { expectGuideToWork } from "../support/guide.mjs";
import { repository, skipBrowser } from "../support/index.mjs";
import { skipReleased, source } from "./source.mjs";

describe.skipIf(skipReleased() || skipBrowser()).each([
  ["the released", source],
  ["today's", repository],
])("the released guide's app, with today's server and %s saver", (_, packages) => {
  test.each(languages)("works in %s", { timeout: 180_000 }, (language) =>
    expectGuideToWork(language, { docs: source, packages }),
  );
});
