// Seeded runs that AG-UI's client accepts, with every kind of event, and with ids that come again.
import { finished, started } from "./support.mjs";

export const SECRET = "for-the-provider";
const WORDS = ["Hi", " there", "\n\n", "é", "😀", '"q"', "\\", "<b>", "\u2028", " "];

export class Streams {
  #state;
  #ids = 0;
  #calls = [];
  #activities = [];
  #texts = [];

  constructor(seed) {
    this.#state = seed * 7919 + 1;
  }

  below(limit) {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) * limit);
  }

  pick = (list) => list[this.below(list.length)];
  #some = (most, make) => Array.from({ length: this.below(most + 1) }, make);
  #maybe = (fields) => (this.below(3) === 0 ? fields : {});
  #id = (kind) => `${kind}${++this.#ids}`;
  #extras = () => ({
    ...this.#maybe({ metadata: { [this.pick(["a", "b"])]: this.pick([SECRET, null, { n: 1 }]) } }),
    ...this.#maybe({ rawEvent: { SECRET }, timestamp: 1, unknown: SECRET }),
  });

  /** Deltas, which may end within a character. */
  #deltas() {
    const all = this.#some(5, () => this.pick(WORDS)).join("");
    const cut = this.below(all.length + 1);
    return [all.slice(0, cut), all.slice(cut)];
  }

  #stream(type, middle, id, opening, deltas, own) {
    const events =
      this.below(2) === 0
        ? [
            { type: `${type}_START`, ...id, ...opening },
            ...deltas.map((delta) => ({ type: `${type}_${middle}`, ...id, delta })),
            { type: `${type}_END`, ...id },
          ]
        : [
            { type: `${type}_CHUNK`, ...id, ...opening, ...this.#maybe({ delta: "" }) },
            ...deltas.map((delta) => ({ type: `${type}_CHUNK`, ...this.#maybe(id), delta })),
          ];
    return events.map((event) => ({ ...event, ...own, ...this.#extras() }));
  }

  #text(own) {
    const again = !own && this.#texts.length > 0 && this.below(5) === 0;
    const messageId = again ? this.pick(this.#texts) : this.#id("m");
    if (!own) this.#texts.push(messageId);
    const opening = again
      ? {}
      : this.#maybe({ role: this.pick(["assistant", "assistant", "system"]), name: "n" });
    const events = this.#stream("TEXT_MESSAGE", "CONTENT", { messageId }, opening, this.#deltas(), own);
    return [...events, ...(this.below(2) === 0 ? [] : this.#call(own, messageId))];
  }

  #call(own, parentMessageId) {
    const again = !own && !parentMessageId && this.#calls.length > 0 && this.below(5) === 0;
    const toolCallId = again ? this.pick(this.#calls) : this.#id("c");
    if (!own) this.#calls.push(toolCallId);
    const opening = { toolCallName: this.pick(["look", "find"]), parentMessageId };
    const events = this.#stream(
      "TOOL_CALL",
      "ARGS",
      { toolCallId },
      opening,
      ['{"q":', `${this.below(9)}}`],
      own,
    );
    const encrypted = { type: "REASONING_ENCRYPTED_VALUE", subtype: "tool-call", entityId: toolCallId };
    return [
      ...events,
      ...this.#some(1, () => ({ ...encrypted, encryptedValue: SECRET, ...own })),
      ...(this.below(4) === 0 ? [] : [this.#result(toolCallId, own)]),
    ];
  }

  #result(toolCallId, own) {
    const parts = [
      { type: "text", text: "See", extra: 1 },
      { type: "image", source: { type: "data", value: "AAEC", mimeType: "image/png" }, metadata: { SECRET } },
      { type: "hologram" },
    ];
    const messageId = this.below(3) === 0 ? `of-${toolCallId}` : this.#id("r");
    const content = this.pick(["ok", "", parts]);
    return { type: "TOOL_CALL_RESULT", messageId, toolCallId, content, ...own, ...this.#extras() };
  }

  #reasoning(own) {
    const messageId = this.#id("t");
    const events = this.#stream(
      "REASONING_MESSAGE",
      "CONTENT",
      { messageId },
      { role: "reasoning" },
      [SECRET],
      own,
    );
    const encrypted = { type: "REASONING_ENCRYPTED_VALUE", subtype: "message", entityId: messageId };
    return [...events, ...this.#some(1, () => ({ ...encrypted, encryptedValue: SECRET, ...own }))];
  }

  #patch() {
    const path = () => this.pick(["/list/-", "/list/0", "/list/7", "/n", "/a~1b", "/deep/x", "/none/x"]);
    const from = () => this.pick(["/n", "/list/0", "/none"]);
    return this.#some(2, () =>
      this.pick([
        { op: "add", path: path(), value: this.pick([1, null, { y: [2] }]) },
        { op: "add", path: path(), value: "x" },
        { op: "replace", path: this.pick(["/n", "/list/0", "/none"]), value: 2 },
        { op: "replace", path: "", value: { list: [], deep: {} } },
        { op: "remove", path: from() },
        { op: this.pick(["copy", "move"]), from: from(), path: "/deep/x" },
        { op: "test", path: "/n", value: 1 },
      ]),
    );
  }

  #activity() {
    const isNew = this.#activities.length === 0 || this.below(3) === 0;
    if (isNew) this.#activities.push(this.#id("a"));
    const messageId = isNew ? this.#activities.at(-1) : this.pick(this.#activities);
    const event = { messageId, activityType: this.pick(["plan", "search"]), ...this.#extras() };
    return isNew || this.below(3) === 0
      ? {
          type: "ACTIVITY_SNAPSHOT",
          ...event,
          content: { list: [1], deep: {} },
          ...this.#maybe({ replace: false }),
        }
      : { type: "ACTIVITY_DELTA", ...event, patch: this.#patch() };
  }

  /** Drops, changes, renames and reorders messages of the input. */
  #snapshot(known) {
    const messages = known
      .filter(() => this.below(6) > 0)
      .map((message) => ({
        ...message,
        ...this.pick([{}, {}, {}, { content: "changed" }, { id: this.#id("s") }, { unknown: SECRET }]),
      }));
    const added = [
      { id: this.#id("s"), role: "assistant", content: "Summary" },
      {
        id: this.#id("s"),
        role: "user",
        content: [{ type: "binary", mimeType: "image/png", data: "AAEC", filename: "a.png" }],
      },
      {
        id: this.#id("s"),
        role: "tool",
        toolCallId: this.pick(this.#calls) ?? "none",
        content: "late",
        error: "no",
      },
      { id: this.#id("s"), role: "narrator", content: SECRET },
    ];
    for (const message of added)
      if (this.below(2) === 0) messages.splice(this.below(messages.length + 1), 0, message);
    const scope = this.pick([null, ["plan"]]);
    return {
      type: "MESSAGES_SNAPSHOT",
      messages,
      ...this.#maybe({ metadata: { "@ag-ui/client": { authoritativeActivityTypes: scope } } }),
    };
  }

  /** Two subagents, whose events come in turns. */
  #subagents() {
    const lanes = ["researcher", "writer"].map((name) => {
      const own = { subagentRunId: this.#id("sub") };
      const end = this.pick([{ type: "SUBAGENT_FINISHED" }, { type: "SUBAGENT_ERROR", message: SECRET }]);
      return [
        { type: "SUBAGENT_STARTED", name, ...own },
        ...this.#reasoning(own),
        ...this.#text(own),
        { ...end, ...own },
      ];
    });
    const events = [];
    while (lanes.some((lane) => lane.length > 0)) events.push(...this.pick(lanes).splice(0, 1));
    return events;
  }

  /** `known` are the messages that the agent is given. */
  run(known) {
    const steps = [
      () => this.#text(),
      () => this.#text(),
      () => this.#call(),
      () => this.#reasoning(),
      () => this.#activity(),
      () => this.#subagents(),
      () => this.#snapshot(known.filter((message) => !message.subagentRunId)),
      () => this.#result(this.pick(this.#calls) ?? "none"),
      () => ({ type: "STATE_SNAPSHOT", snapshot: { n: 1, list: [SECRET], deep: {} } }),
      () => ({ type: "STATE_DELTA", delta: this.#patch() }),
      () => [
        { type: "STEP_STARTED", stepName: "s" },
        { type: "STEP_FINISHED", stepName: "s" },
      ],
      () =>
        this.pick([
          { type: "RAW", event: SECRET },
          { type: "CUSTOM", name: "c", value: SECRET },
          { type: "NEW" },
        ]),
    ];
    const events = this.#some(8, () =>
      [this.pick(steps)(), { type: "CUSTOM", name: "apart", value: 0 }].flat(),
    ).flat();
    const interrupts = [{ id: this.#id("i"), reason: "input_required", metadata: { SECRET } }];
    const usage = [{ model: SECRET, inputTokens: 1 }];
    return [
      started,
      ...events,
      finished({ usage, ...this.#maybe({ outcome: { type: "interrupt", interrupts } }) }),
    ];
  }
}
