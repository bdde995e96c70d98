import { describe, expect, test } from "vitest";
import { mend, withoutLooseEnd } from "../../src/panel/markdown/arriving.ts";
import { parse } from "../../src/panel/markdown/parser.ts";
import { plainText } from "../../src/panel/markdown/plain.ts";
import { addSources } from "../../src/panel/markdown/sources.ts";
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

// "^" marks where a citation ends, and "@" where its source should stand.
test.each([
  "One. Two^.@ Three.",
  "One.^@ Two.^@ Three.",
  "The grass is green^ and 3.5 m high, e.g. here.@ The sky is not.",
  "😀 [A link](https://example.com/with/words) and `code`^!@ More.",
  "**Bold^. Still bold.**@ Plain.",
  "Fact. ([site](https://example.com))^@ Other fact.",
  "草是绿的^。@天是蓝的。",
  "First line^@\nSecond line.",
  "# Title\n\n1. One.\n    - Two^.@ Three.\n2. Four.",
  "| a | b |\n|-|-|\n| one^@ | two |\n| three | four^@ |",
  "Ends here.@\n\n^Next paragraph.",
])("a source stands at the end of its sentence: %j", (marked) => {
  const text = marked.replace(/[\^@]/g, "");
  const before = marked.replaceAll("@", "").split("^").slice(0, -1);
  const ends = before.map((_, at) => [...before.slice(0, at + 1).join("")].length);
  const citations = [...ends, ...ends].map((end) => ({ title: "@", end }));
  const tokens = parse(text);
  addSources(tokens, { shown: text, whole: text }, citations, {});
  const read = (each) => plainText(each, {}).replaceAll("\0", "");
  expect(read(tokens)).toBe(
    read(parse(marked.replaceAll("^", "").replace("**@", "** @"))).replace(" @", "@"),
  );
});

test("a source that is cited in the part which is cut off waits with it", () => {
  const tokens = parse("One.");
  const citations = [
    { title: "a", end: 4 },
    { title: "b", end: 9 },
  ];
  addSources(tokens, { shown: "One.", whole: "One. Two." }, citations, {});
  expect(plainText(tokens, {})).toBe("One.\0a\0\0");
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
    "\n[",
    "]: ",
    ". ",
    " ",
    "C:\\",
    "提",
    "\r\n",
  ];
  for (let round = 0; round < 2000; round++) {
    let words = 0;
    const text = Array.from({ length: 20 }, () =>
      random(3) ? markup[random(markup.length)] : `w${words++}x`,
    ).join("");
    const found = (shown) => new Set(shown.match(/w\d+x/g)).size;
    const tokens = parse(text);
    const shown = plainText(tokens, {});
    expect(found(shown), JSON.stringify(text)).toBe(words);
    addSources(tokens, { shown: text, whole: text }, [{ title: "@", end: random(text.length) }], {});
    expect(plainText(tokens, {}).split("\0@\0").join(""), JSON.stringify(text)).toBe(shown);
    expect(plainText(tokens, {}), JSON.stringify(text)).toContain("@");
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
