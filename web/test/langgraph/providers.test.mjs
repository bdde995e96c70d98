// Providers' own events, through their real clients, to drafts and entries.
import { ChatAnthropic } from "@langchain/anthropic";
import { ChatOpenAI } from "@langchain/openai";
import { modelFallbackMiddleware } from "langchain";
import { expect, test } from "vitest";
import { gate, inTurn, openAi } from "./models.mjs";
import { useServer } from "./support.mjs";
import { openChat, toolOf } from "./turns.mjs";

const context = useServer();
const source = { url: "https://example.org/rows", title: "Rows" };

/** A `fetch` that streams these events, and waits at a promise among them. */
function streaming(events) {
  async function* frames() {
    for await (const event of events)
      if (event) yield Buffer.from(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  }
  return async () =>
    new Response(ReadableStream.from(frames()), { headers: { "content-type": "text/event-stream" } });
}

function anthropicSearching(spoken, options) {
  const block = (index, content_block, ...deltas) => [
    { type: "content_block_start", index, content_block },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
  const text = (index, words, ...more) =>
    block(index, { type: "text", text: "" }, ...more, { type: "text_delta", text: words });
  const citation = {
    type: "web_search_result_location",
    ...source,
    cited_text: "19",
    encrypted_index: "xyz",
  };
  const found = [{ type: "web_search_result", ...source, encrypted_content: "xyz" }];
  const fetch = streaming([
    {
      type: "message_start",
      message: { id: "msg_1", role: "assistant", content: [], usage: { input_tokens: 1, output_tokens: 1 } },
    },
    ...text(0, "I will add the rows."),
    ...block(
      1,
      { type: "server_tool_use", id: "s", name: "web_search", input: {} },
      { type: "input_json_delta", partial_json: '{"query":"rows"}' },
    ),
    ...block(2, { type: "web_search_tool_result", tool_use_id: "s", content: found }),
    ...text(3, "## Totals "),
    ...text(4, "19", { type: "citations_delta", citation }),
    ...text(5, "."),
    spoken,
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 1 } },
    { type: "message_stop" },
  ]);
  return new ChatAnthropic({
    model: "claude-sonnet-4-5",
    apiKey: "none",
    clientOptions: { fetch },
    ...options,
  });
}

function openAiSearching(spoken, options) {
  const annotation = { type: "url_citation", ...source, start_index: 10, end_index: 12 };
  const message = (id, text, annotations) => ({
    type: "message",
    id,
    role: "assistant",
    content: [{ type: "output_text", text, annotations }],
  });
  const search = { type: "web_search_call", id: "s", status: "completed", action: { query: "rows" } };
  const output = [
    message("m1", "I will add the rows.", []),
    search,
    message("m2", "## Totals 19.", [annotation]),
  ];
  const fetch = streaming([
    { type: "response.created", response: { id: "resp_1" } },
    { type: "response.output_text.delta", output_index: 0, content_index: 0, delta: "I will add the rows." },
    { type: "response.output_item.done", output_index: 1, item: search },
    { type: "response.output_text.delta", output_index: 2, content_index: 0, delta: "## Totals 19." },
    { type: "response.output_text.annotation.added", output_index: 2, content_index: 0, annotation },
    spoken,
    { type: "response.completed", response: { id: "resp_1", status: "completed", output } },
  ]);
  return new ChatOpenAI({
    model: "gpt-4o",
    apiKey: "none",
    useResponsesApi: true,
    configuration: { fetch },
    ...options,
  });
}

test.each([
  ["Anthropic", anthropicSearching, {}],
  ["Anthropic, in standard blocks", anthropicSearching, { outputVersion: "v1" }],
  ["OpenAI", openAiSearching, {}],
  ["OpenAI, in standard blocks", openAiSearching, { outputVersion: "v1" }],
])("%s searches between two passages, and cites what it found", async (_, modelOf, options) => {
  const spoken = gate();
  const chat = await openChat(context, { model: modelOf(spoken, options), tools: [toolOf("t", () => "")] });
  const { done } = await chat.post({ type: "send", text: "Add them" });
  await chat.showsDrafts("text: I will add the rows.", "text: \n\n## Totals 19.");
  spoken.open();
  await done;

  // For standard blocks, LangChain makes all of Anthropic's streamed arguments the query.
  const query = modelOf === anthropicSearching && options.outputVersion ? '{"query":"rows"}' : "rows";
  const [, { content, chatfold }] = await chat.entries();
  expect(content).toBe("I will add the rows.\n\n## Totals 19.");
  expect(chatfold.parts).toMatchObject([
    { type: "text" },
    { type: "server_tool", name: "web_search", args: { query }, status: "success" },
    { type: "text", citations: [{ ...source, start: 10, end: 12 }] },
  ]);
  expect(await chat.shared()).not.toContain("xyz");
});

test("the draft of a model that breaks off gives way to its fallback's", async () => {
  const [broken, spoken] = [gate(), gate()];
  const failure = broken.then(() => Promise.reject(new Error("overloaded")));
  const middleware = [modelFallbackMiddleware(openAi(inTurn(["Second", spoken])))];
  const chat = await openChat(context, { model: openAi(inTurn(["First", failure])), middleware });
  const { done } = await chat.post({ type: "send", text: "a" });
  await chat.showsDrafts("text: First");
  broken.open();
  await chat.showsDrafts("text: Second");
  spoken.open();
  await done;

  expect(await chat.lines()).toEqual(["user: a", "agent: Second"]);
});
