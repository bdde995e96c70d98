// Loaded with the first code block, after the first paint.
import bash from "highlight.js/lib/languages/bash";
import cpp from "highlight.js/lib/languages/cpp";
import csharp from "highlight.js/lib/languages/csharp";
import css from "highlight.js/lib/languages/css";
import diff from "highlight.js/lib/languages/diff";
import dockerfile from "highlight.js/lib/languages/dockerfile";
import go from "highlight.js/lib/languages/go";
import ini from "highlight.js/lib/languages/ini";
import java from "highlight.js/lib/languages/java";
import json from "highlight.js/lib/languages/json";
import kotlin from "highlight.js/lib/languages/kotlin";
import php from "highlight.js/lib/languages/php";
import python from "highlight.js/lib/languages/python";
import ruby from "highlight.js/lib/languages/ruby";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";
import { nextTimeout } from "../lazy.ts";
import { selectionAround } from "../selection.ts";

const lowlight = createLowlight({
  bash,
  cpp,
  csharp,
  css,
  diff,
  dockerfile,
  go,
  ini,
  java,
  json,
  kotlin,
  php,
  python,
  ruby,
  rust,
  sql,
  typescript,
  xml,
  yaml,
});
lowlight.registerAlias({
  bash: ["shell", "console"],
  cpp: ["c"],
  typescript: ["javascript", "js", "jsx", "mjs"],
});

type Span = ReturnType<typeof lowlight.highlight>["children"][number];

function toNode(span: Span): Node | string {
  if (span.type !== "element") return span.type === "text" ? span.value : "";
  const element = document.createElement("span");
  element.className = (span.properties.className as string[]).join(" ");
  element.append(...span.children.map(toNode));
  return element;
}

/** Colours the element's text, if the language is known and the element is still in the document. */
export async function highlight(code: HTMLElement, language: string): Promise<void> {
  if (!lowlight.registered(language) || !code.isConnected) return;
  // A grammar is compiled on its first use, which takes long enough to need a task of its own.
  await nextTimeout();
  lowlight.highlight(language, "");
  await nextTimeout();
  // New nodes would end a selection that starts or ends in the old ones.
  const selection = selectionAround(code);
  if (selection && (code.contains(selection.startContainer) || code.contains(selection.endContainer))) return;
  code.replaceChildren(...lowlight.highlight(language, code.textContent).children.map(toNode));
}
