import { describe, expect, test } from "vitest";
import { message, skipBrowser } from "../support/index.mjs";
import { button, inView, numbered, useStage } from "./stage.mjs";

const raw = String.raw;
const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };

const ALIGN = "\\begin{align}\na &= b \\\\\n- c &= d\n\\end{align}";

describe.skipIf(skipBrowser())("reading", () => {
  const stage = useStage();
  const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());
  const showAll = async (entries) =>
    stage.show(await stage.chat(entries), { attributes: 'style="height: 9000px"' });
  const topOf = async (locator) => (await locator.boundingBox()).y;

  /** Each message's text, with its emphasis and typeset formulas in brackets. */
  const outlines = (page) =>
    page.locator("article .prose").evaluateAll((all) => {
      const outline = (node) => {
        if (node instanceof Text) return node.data;
        if (node.matches(".formula:has(math)")) return `math[${node.dataset.tex.trim()}]`;
        const inside = [...node.childNodes].map(outline).join("");
        if (node.matches("li[value]")) return `${node.value}:${inside}`;
        return node.matches("em, strong, br, td") ? `${node.localName}[${inside}]` : inside;
      };
      return all.map(outline);
    });

  test("Markdown keeps the meaning of formulas, arithmetic, paths and names", async () => {
    const unchanged = [
      "$5 or $10",
      "from $5-$10, or US$3 and 4$",
      "echo $HOME/$USER and $A_$B",
      "2*3*4 = 24, a*b*c, (1+2)*(3+4)*5 and x**2 + y**2",
      raw`C:\Users\me\.config and D:\_build\$tmp and \\host\share`,
      raw`\{1\,000\}`,
      "__init__.py, self.__len__ and __main__",
      "src/*.py and lib/*.js",
      "the <br> tag",
      "&nothing;",
      "π*r*r, α*β*γ, 体积=长*宽*高 and 3米*4米*5米",
      `COUNT(*) > COUNT(*), a[*] and b[*], "*" or "*", ^.*$ and ^.*$`,
      raw`C:\Program Files\.hidden\_x\#1 and D:\My Docs\(old)\[1]`,
      raw`HKLM\Software\_x and ^\d+\.\d+\$`,
      "__post_init__, __getattribute__ and handlers[0](event)",
      "between $5 and 10$",
      "rated $$ or $$$",
      "5 $ + 3 $ = 8 $, de 5 $ a 10 $",
      "$ 5 + $ 10 or $ 5 = $ 5",
      "$ make all $ make test",
      "$_GET[$key]",
      "$_.Name,$id",
      "^a$|^b$",
      raw`$HOME\bin;$PATH`,
      raw`\begin{itemize} and \begin{align} alone`,
      "[Alice]: Hello",
      "[1]: https://example.com/unused",
    ].map((text) => [text, text]);
    const cases = [
      ...unchanged,
      [
        raw`H$_2$O, 5 km$^2$, 20$^\circ$C, 3 $\mu$m`,
        raw`Hmath[_2]O, 5 kmmath[^2], 20math[^\circ]C, 3 math[\mu]m`,
      ],
      [raw`SO$_4^{2-}$, $^{14}$C, 3$\times$4`, raw`SOmath[_4^{2-}], math[^{14}]C, 3math[\times]4`],
      ["$ x + y $, $ n $, $ f(x) $ and $ a < b $", "math[x + y], math[n], math[f(x)] and math[a < b]"],
      [`So:\n${ALIGN}\nafter`, `So:math[${ALIGN}]after`],
      [raw`is \begin{pmatrix} 1 \\ 2 \end{pmatrix}.`, raw`is math[\begin{pmatrix} 1 \\ 2 \end{pmatrix}].`],
      ["$x*y*z$ and $5", "math[x*y*z] and $5"],
      [raw`$\{1\,000\}$, the $n$th`, raw`math[\{1\,000\}], the math[n]th`],
      [raw`\(a_1 + b_1\) and \[c^2\] and $$d$$`, "math[a_1 + b_1] and math[c^2] and math[d]"],
      ["$$\na\n=\n- b\n$$\nafter", "math[a\n=\n- b]after"],
      [raw`$\nonsense{x}$`, raw`\nonsense{x}`],
      [raw`see \[1\], \*this\* and C:\\temp`, raw`see [1], *this* and C:\temp`],
      ["*one*, __two__ and un**believ**able", "em[one], strong[two] and unstrong[believ]able"],
      ["As said[^1].\n\n[^1]: Smith", "As said[^1].[^1]: Smith"],
      ["See [the docs][1].\n\n[1]: https://example.com", "See the docs."],
      ["3. c\n2. b\n1. a\n\nand\n\n1. x\n1. y", "3:c2:b1:aand1:xy"],
      [
        "这是*重要*的 (*see*), *(this)*, 见[它](https://example.com)",
        "这是em[重要]的 (em[see]), em[(this)], 见它",
      ],
      ["**提示：**请先保存。", "strong[提示：]请先保存。"],
      ["&copy; &lt;b&gt; a&nbsp;b", "© <b> a\u00a0b"],
      ["|a|b|\n|-|-|\n|1<br>2<br/>3|`<br>`|", "abtd[1br[]2br[]3]td[<br>]"],
      ["|a|b|\n|-|-|\n|`x || y`|$|z|$|", "abtd[x || y]td[math[|z|]]"],
    ];
    const page = await showAll(cases.map(([source]) => message("agent", source)));
    await expect.poll(() => outlines(page), { timeout: 10_000 }).toEqual(cases.map(([, shown]) => shown));
  });

  test("a copied formula is its TeX, also in part and in rows that are not drawn", async () => {
    const sentence = raw`The root is $\sqrt{16} = 4$ and $\frac{1}{2}$ of \(10^{3}\) is 500.`;
    const far = `Far $a^2$\n\n$$\nb_1\n$$\n\n${ALIGN}`;
    const chat = await stage.chat([
      message("user", "Hi"),
      message("agent", far),
      ...numbered(60),
      message("agent", sentence),
    ]);
    const page = await stage.show(chat, { permissions: ["clipboard-read"] });
    const copy = async () => {
      await page.keyboard.press("ControlOrMeta+c");
      return page.evaluate(() => navigator.clipboard.readText());
    };
    const paragraph = page.locator(".prose p", { hasText: "The root" });
    await paragraph.locator("math").nth(2).waitFor();
    await paragraph.click({ clickCount: 3, position: { x: 10, y: 12 } });
    expect((await copy()).trim()).toBe(sentence);
    await paragraph.evaluate((element) => {
      const [root, , , half] = element.querySelectorAll("mn");
      getSelection().setBaseAndExtent(root.firstChild, 1, half.firstChild, 1);
    });
    expect(await copy()).toBe(raw`$\sqrt{16} = 4$ and $\frac{1}{2}$`);
    await page.locator(".scroller").press("ControlOrMeta+a");
    expect((await copy()).replace(/\n+/g, "\n")).toContain(far.replace(/\n+/g, "\n"));
    await expect.poll(() => paragraph.locator("math:visible").count()).toBe(3);
  });

  test("a link's title is where it leads, and its text hides nothing", async () => {
    const page = await showAll([
      message(
        "agent",
        "[bank](https://b\u0430nk.example/a) https://example.com/K%C3%B6ln%E2%80%8B/%E2%80%AE%2F",
      ),
    ]);
    const links = await page.locator(".prose a").evaluateAll((all) => all.map((a) => [a.text, a.title]));
    expect(links).toEqual([
      ["bank", "https://xn--bnk-6cd.example/a"],
      [
        "https://example.com/Köln%E2%80%8B/%E2%80%AE%2F",
        "https://example.com/K%C3%B6ln%E2%80%8B/%E2%80%AE%2F",
      ],
    ]);
  });

  test("a formula holds no link, image or style, and a list of any depth loses nothing", async () => {
    const hostile = raw`$\href{javascript:alert(1)}{a}$ $\includegraphics{${stage.hostUrl}/leak}$ $\ref{b}$ $x$`;
    const list = Array.from({ length: 50 }, (_, depth) => `${"  ".repeat(depth)}- level${depth}`);
    const page = await showAll([
      message("agent", hostile),
      message("agent", `${list.join("\n")}\n\nThe end`),
    ]);
    await page.locator("math").last().waitFor();
    expect(await page.locator("article :is([href], [src])").count()).toBe(0);
    const text = await page.locator(".prose").last().textContent();
    expect(text.match(/level\d+/g)).toHaveLength(50);
    expect(text).toMatch(/The end$/);
  });

  test("a user's fence takes any language, and a terminal's codes become colours", async () => {
    const tool_response = "\x1b[2K\x1b[32mok\x1b[0m \x1b]8;;https://example.com\x07link\x1b]8;;\x07";
    const page = await showAll([
      message("user", "Why?\r\n```c++ \r\nint *a*;\r\n```\r\nand\n~~~\n2*3\n~~~"),
      message("tool", tool_response, { tool_info: { tool_response } }),
    ]);
    expect(await page.locator(".bubble pre").allTextContents()).toEqual(["int *a*;", "2*3"]);
    expect(await page.locator(".tool-summary").textContent()).toBe("ok link");
    await page.locator("summary").click();
    await expect.poll(() => page.locator(".ansi-green").allTextContents()).toEqual(["ok"]);
    expect(await page.locator("details pre").textContent()).toBe("ok link");
  });

  test("each paragraph has its language's direction, and code stays left to right", async () => {
    const page = await showAll([
      message("agent", "In English.\n\nPython هي لغة برمجة `f(x);` سهلة.\n\nשלום עולם\n\nBye שלום now"),
    ]);
    const directions = await page
      .locator(".prose :is(p, code)")
      .evaluateAll((all) => all.map((each) => getComputedStyle(each).direction));
    expect(directions).toEqual(["ltr", "rtl", "ltr", "rtl", "ltr"]);
  });

  test("on a phone a tool keeps its name, and a long URL leaves a table's other columns room", async () => {
    const tool_info = { name: "deploy_to_production" };
    const table = `|a|b|\n|-|-|\n|https://example.com/${"long".repeat(60)}|a few short words in a row|`;
    const page = await stage.show(
      await stage.chat([
        message("agent", table),
        message("request", "May I?", { tool_info }),
        message("tool", "long ".repeat(30), { tool_info }),
      ]),
      { viewport: { width: 340, height: 900 } },
    );
    const isWhole = (names) =>
      names.map((name) => name.clientWidth > 0 && name.scrollWidth <= name.clientWidth);
    expect(await page.locator(".tool-name").evaluateAll(isWhole)).toEqual([true, true]);
    expect((await page.locator("td").last().boundingBox()).width).toBeGreaterThan(110);
  });

  test("Copy code copies all of a block that is cut short", async () => {
    const code = Array.from({ length: 400 }, (_, line) => `print("line ${line}", "${"x".repeat(30)}")`).join(
      "\n",
    );
    const fenced = `\`\`\`\nfirst\n\`\`\`\n\`\`\`py\n${code}\n\`\`\`\nafter`;
    const chat = await stage.chat([message("user", fenced), message("agent", fenced)]);
    const page = await stage.show(chat, { ...CLIPBOARD, attributes: 'style="height: 12000px"' });
    for (const [at, text] of ["first", code, "first", code].entries()) {
      await button(page, "Copy code").nth(at).click();
      await expect.poll(() => clipboard(page)).toBe(text);
    }
  });

  test("a selection across many screens is copied whole, without the controls", async () => {
    const entries = numbered(150);
    entries[70].content += ` ${"long ".repeat(3000)}tail`;
    const page = await stage.show(await stage.chat(entries), CLIPBOARD);
    const last = page.getByText("message 145.");
    await page.getByText("message 149.").click({ position: { x: 0, y: 10 } });
    await page.keyboard.press("Shift+ArrowLeft");
    await last.click({ position: { x: 300, y: 10 } });
    await page.locator(".scroller").evaluate((list) => list.scrollTo(0, 0));
    await page.getByText("message 1.").click({ position: { x: 0, y: 10 }, modifiers: ["Shift"] });
    await page.keyboard.press("ControlOrMeta+c");
    const words = (text) =>
      text
        .trim()
        .split(/\s+/)
        .filter((word) => !/^(Show|less)$/.test(word));
    const wanted = (from, to) => entries.slice(from, to).flatMap(({ content }) => words(content));
    await expect.poll(async () => words(await clipboard(page)), { timeout: 10_000 }).toEqual(wanted(1, 146));
    await expect.poll(() => page.locator("article").count()).toBeLessThan(60);

    await page.keyboard.press("ControlOrMeta+a");
    await page.keyboard.press("ControlOrMeta+c");
    await expect.poll(async () => words(await clipboard(page)), { timeout: 10_000 }).toEqual(wanted(0, 150));
  });

  test("a selection that runs across a cut is copied with what was cut off", async () => {
    const long = (word) => `${`${word} `.repeat(3000)}end`;
    const chat = await stage.chat([message("user", long("asked")), message("agent", long("answered"))]);
    const page = await stage.show(chat, CLIPBOARD);
    const copied = async () => {
      await page.keyboard.press("ControlOrMeta+c");
      return (await clipboard(page)).trim().split(/\n+/);
    };
    await page.locator(".scroller").press("ControlOrMeta+a");
    expect(await copied()).toEqual([long("asked"), long("answered")]);

    await chat.append([message("user", "Thanks")]);
    await page.getByText("Thanks", { exact: true }).evaluate((last) => {
      const { firstChild } = last.closest(".feed").querySelector(".agent p");
      getSelection().setBaseAndExtent(firstChild, "answered ".length, last, 1);
    });
    expect(await copied()).toEqual([long("answered").slice("answered ".length), "Thanks"]);
  });

  test("what the reader opens near the end stays where it is", async () => {
    const chat = await stage.chat([
      ...numbered(40),
      message("agent", "word ".repeat(4000)),
      message("tool", "Ran", { tool_info: { args: "x\n".repeat(50), tool_response: "y\n".repeat(50) } }),
      message("user", "Hi", {
        additional_context: Array.from({ length: 15 }, (_, id) => ({ id: `file ${id}` })),
      }),
    ]);
    const page = await stage.show(chat);
    const frames = () =>
      page.evaluate(async () => {
        for (let frame = 0; frame < 5; frame++) await new Promise(requestAnimationFrame);
      });
    await frames();
    for (const [control, watched] of [
      [page.locator("summary"), page.locator("summary")],
      [page.getByText("Show all"), page.locator("article", { hasText: "word word" })],
      [button(page, "3 more"), page.locator(".chip").first()],
    ]) {
      await page.locator(".scroller").evaluate((list) => list.scrollTo(0, list.scrollHeight));
      await control.scrollIntoViewIfNeeded();
      await frames();
      const before = await topOf(watched);
      await control.click();
      await frames();
      expect(await topOf(watched)).toBeCloseTo(before, 0);
    }
    expect(await page.getByText("file 14").count()).toBe(1);
    await page.locator(".show-all").click();
    await frames();
    expect(await inView(page.getByText("Show all"))).toBe(true);
  });

  test("Tab leaves the list after one message's controls, and the focus outlives its row", async () => {
    const chat = await stage.chat(numbered(200));
    const fork = chat.head;
    await chat.append([message("user", "Again?")]);
    const page = await stage.show(chat, { attributes: "composer" });
    const focused = () =>
      page.locator("chatfold-panel").evaluate(({ shadowRoot }) => shadowRoot.activeElement?.ariaLabel);
    await page.locator(".scroller").press("Home");
    await page.locator("article:focus").waitFor();
    const stops = [];
    while (stops.length < 8 && stops.at(-1) !== "Message") {
      await page.keyboard.press("Tab");
      stops.push(await focused());
    }
    expect(stops.filter((stop) => stop === "Copy message")).toHaveLength(1);
    expect(stops.at(-1)).toBe("Message");

    await page.locator(".scroller").press("End");
    const last = page.locator("article", { hasText: "Again?" });
    await last.and(page.locator(":focus")).waitFor();
    await button(last, "Retry").focus();
    await chat.append([message("user", "Once more")], { parent: fork });
    await last.waitFor({ state: "detached" });
    expect(await focused()).toBe("Chat history");
  });
});
