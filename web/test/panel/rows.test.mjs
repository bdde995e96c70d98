import { describe, expect, test } from "vitest";
import { mend, withoutLooseEnd } from "../../src/panel/markdown/arriving.ts";
import { parse } from "../../src/panel/markdown/parser.ts";
import { plainText } from "../../src/panel/markdown/plain.ts";
import { piecesOf } from "../../src/panel/markdown/typed.ts";
import { Rows } from "../../src/panel/rows.ts";

/** Gives whole numbers below a bound, the same on every run. */
function seeded(seed) {
  let state = seed;
  return (bound) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % bound;
  };
}

describe("rows", () => {
  const listed = (rows) => Array.from({ length: rows.length }, (_, index) => rows.at(index));
  const outline = (rows) => listed(rows).map(({ key, position, result }) => [key, position, result?.key]);

  test("after any appends, forks and edits they are those of the history read at once", () => {
    const random = seeded(1);
    const entry = () => ({
      thread_ts: `t${random(2)}`,
      message_type: ["user", "request", "tool"][random(3)],
      message_id: [null, "a", "b"][random(3)],
      chatfold: random(9) ? undefined : { draft: "one" },
    });
    const rows = new Rows();
    let messages = [];
    for (let step = 0; step < 2000; step++) {
      const at = random(messages.length + 1);
      const changes = [
        [...messages, entry(), entry()],
        [...messages, entry()],
        messages.slice(0, at),
        messages.toSpliced(at, 1, entry()),
      ];
      messages = changes[random(4)];
      const drafts = random(2) ? [] : [{ key: "one", content: "", parts: [] }];
      const before = listed(rows);
      rows.update(messages, drafts);
      const fresh = new Rows();
      fresh.update(messages, drafts);
      expect(outline(rows)).toEqual(outline(fresh));
      expect(new Set(listed(rows).map(({ key }) => key)).size).toBe(rows.length);
      expect(
        listed(rows)
          .slice(0, rows.firstChanged)
          .every((row, index) => row === before[index]),
      ).toBe(true);
    }
  });

  test("a new message reads none of the earlier ones", () => {
    let reads = 0;
    const entry = (id) => ({
      get message_id() {
        reads++;
        return id;
      },
    });
    const readsForOneMore = (count) => {
      const rows = new Rows();
      const messages = Array.from({ length: count }, (_, id) => entry(id));
      rows.update(messages, []);
      reads = 0;
      rows.update([...messages, entry("new")], []);
      return reads;
    };
    expect(readsForOneMore(10_000)).toBe(readsForOneMore(10));
  });
});

test("no mix of markup makes a parser throw, or lose a word", () => {
  const random = seeded(2);
  const markup = [
    "*",
    "**",
    "_",
    "__",
    "`",
    "\n```\n",
    "$",
    "$$",
    "\\",
    "\\(",
    "\\)",
    "\\[",
    "\\]",
    "|",
    "\n|-|-|\n",
    "\n",
    "\n\n",
    "\n- ",
    "\n> ",
    "<br>",
    " ",
    "C:\\",
    "提",
    "\r\n",
  ];
  const formulas = (tokens) =>
    tokens.flatMap((token) => (token.type === "formula" ? token.content : formulas(token.children ?? [])));
  for (let round = 0; round < 2000; round++) {
    let words = 0;
    const text = Array.from({ length: 20 }, () =>
      random(3) ? markup[random(markup.length)] : `w${words++}x`,
    ).join("");
    const found = (shown) => new Set(shown.match(/w\d+x/g)).size;
    expect(found(plainText(text, {}) + formulas(parse(text)).join()), JSON.stringify(text)).toBe(words);
    expect(
      found(
        piecesOf(text)
          .map((piece) => `${piece.language} ${piece.text}`)
          .join(),
      ),
      JSON.stringify(text),
    ).toBe(words);
    parse(withoutLooseEnd(text), mend);
  }
});
