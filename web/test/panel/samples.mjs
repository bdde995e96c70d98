// Entries of every kind that the panel draws.
import { createHash } from "node:crypto";
import { crc32, deflateSync } from "node:zlib";
import { message, pack } from "../support/index.mjs";

/** An entry whose `content` is the text of its text parts. */
export function withParts(type, parts, fields = {}) {
  const content = parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
  return message(type, content, { chatfold: { parts }, ...fields });
}

/** A PNG that fades from left to right. */
export function png(width, height) {
  const number = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (name, data) => {
    const body = Buffer.concat([Buffer.from(name), data]);
    return Buffer.concat([number(data.length), body, number(crc32(body))]);
  };
  const line = Buffer.from([0, ...Array.from({ length: width }, (_, x) => (255 * x) / width)]);
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.concat([number(width), number(height), Buffer.from([8, 0, 0, 0, 0])])),
    chunk("IDAT", deflateSync(Buffer.concat(Array(height).fill(line)))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

/** Stores bytes in a checkpoint of their own, and returns the part that names them. */
export async function attach(chat, name, mime_type, bytes) {
  const attachment = createHash("sha256").update(bytes).digest("hex");
  const data = pack(JSON.stringify({ mime_type, data: bytes.toString("base64") }));
  const blob = {
    channel: "chatfold:attachment",
    version: attachment,
    write_type: "json",
    step_action: "compaction",
    data,
  };
  await chat.write({ blobs: [blob] });
  return { type: "attachment", attachment, name, mime_type, size: bytes.length };
}

export const RICH_MARKDOWN = String.raw`## Totals

The area is $\pi r^2$, it costs $5 or $10, and 2*3*4 = 24 in __init__.py.

\[
\begin{aligned} \int_0^1 x\,dx &= \frac{1}{2} \\ \sum_{k=1}^n k &= \frac{n(n+1)}{2} \end{aligned}
\]

| Source | What it says | Year |
|---|---|--:|
| https://example.com/${"long/".repeat(30)} | A first line<br>and a second, which is longer | 2024 |

**提示：**请先保存。

استخدم الأمر ${"`git push --force`"} بحذر، من فضلك.

- [x] One
- שלום עולם!

${"```c++"}
int main() { return 0; }
${"```"}`;

/** One of each part, role, mark and tool state. */
export async function appendEveryKind(chat) {
  const picture = await attach(chat, "chart.png", "image/png", png(640, 360));
  const report = await attach(chat, "report.pdf", "application/pdf", Buffer.from("%PDF-1.4 report"));
  const call = (name, status, tool_response, fields) =>
    message("tool", tool_response, {
      status,
      tool_info: { name, args: { target: "staging" }, tool_response },
      ...fields,
    });
  await chat.append([
    withParts("user", [{ type: "text", text: "What do these say?" }, picture, report], {
      additional_context: Array.from({ length: 15 }, (_, number) => ({
        category: "file",
        id: `${number}.go`,
      })),
    }),
    withParts("agent", [
      { type: "reasoning", text: "The chart comes *first*." },
      {
        type: "text",
        text: "I will count the rows.",
        citations: [{ url: "https://example.com/rows", title: "On rows" }],
      },
      {
        type: "server_tool",
        name: "code_execution",
        args: { code: "len(rows)" },
        result: "12",
        status: "success",
      },
      { type: "text", text: RICH_MARKDOWN },
      { type: "attachment", url: "https://example.com/remote.png", mime_type: "image/*" },
      { type: "unknown", name: "hologram" },
    ]),
    call(
      "run_the_tests",
      "success",
      "\x1b[32mok\x1b[0m and \x1b[1;31mFAIL\x1b[0m in a line that goes on for a while",
    ),
    message("request", "May I deploy?", {
      message_id: "deploy",
      tool_info: { name: "deploy_to_production" },
    }),
    call("deploy_to_production", "rejected", "Not now", { message_id: "deploy" }),
    call("migrate", "cancelled", "Stopped first"),
    call("notify", "pending", "Queued"),
    message("notice", "Some messages were not saved."),
    message("agent", "Looks fine to me.", { role: "critic" }),
    withParts("agent", [{ type: "refusal", text: "I can't help with that." }]),
    message("agent", "And then the", { status: "stopped" }),
  ]);
}

const calling = (...tool_calls) => ({ ...withParts("agent", []), tool_info: { tool_calls } });
const result = (correlation_id, name, status, content) => ({
  ...message("tool", content),
  correlation_id,
  status,
  tool_info: { name },
});

/** A cut-off answer, a call whose outcome is unknown, and then three calls with one result. */
export const DOUBTFUL = [
  message("user", "Tell me all"),
  { ...message("agent", "It began in"), status: "truncated" },
  message("user", "Go on"),
  calling({ id: "c1", name: "migrate", args: {} }),
  result("c1", "migrate", "unknown", ""),
  message("user", "Ship it"),
  calling(
    { id: "c2", name: "build", args: {} },
    { id: "c3", name: "deploy", args: { city: "Oslo" } },
    { id: "c4", name: "notify", args: {} },
  ),
  result("c2", "build", "success", "built"),
];
