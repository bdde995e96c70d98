// Seeded streams of every kind of event that the AI SDK has.

export function seeded(seed) {
  let state = seed * 7919;
  const next = () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  const below = (count) => Math.floor(next() * count);
  return { below, chance: (odds) => next() < odds, pick: (...items) => items[below(items.length)] };
}

export class RandomAgent {
  #count = 0;

  constructor(random) {
    this.random = random;
  }

  /** The answer to a request's messages. */
  events(messages) {
    const { below, chance, pick } = this.random;
    const last = messages.at(-1);
    const goesOn = last.role === "assistant";
    const events = [
      {
        type: "start",
        messageId: goesOn ? last.id : this.#id(),
        ...this.#maybe("messageMetadata", this.#metadata()),
      },
    ];
    for (const { state, approval, toolCallId } of last.parts) {
      if (state !== "approval-responded") continue;
      events.push(
        ...(approval.approved ? this.#result(toolCallId) : [{ type: "tool-output-denied", toolCallId }]),
      );
    }
    // A failure closes the calls that wait, which useChat does not.
    const fails = chance(0.1);
    for (let left = 1 + below(3); left > 0; left--) {
      const strands = Array.from({ length: 1 + below(4) }, () => this.#strand(left === 1 && !fails));
      events.push({ type: "start-step" }, ...this.#mixed([this.#words("text"), ...strands]), {
        type: "finish-step",
      });
      if (chance(0.3)) events.push(...pick(this.#data(), this.#words("text")));
    }
    if (fails) return [...events, { type: "start-step" }, { type: "error", errorText: "Overloaded." }];
    return [
      ...events,
      { type: "finish", finishReason: "stop", ...this.#maybe("messageMetadata", this.#metadata()) },
    ];
  }

  #id() {
    return `id${++this.#count}`;
  }

  #maybe(name, value) {
    return this.random.chance(0.4) ? { [name]: value } : {};
  }

  #hidden() {
    return this.#maybe("providerMetadata", { acme: { signature: `secret ${this.#id()}` } });
  }

  #value() {
    return this.random.pick("plain", '{"looks":"like JSON"}', "", 0, null, false, [1, { a: "<b>" }], {
      n: this.#id(),
      deep: { é: [] },
    });
  }

  #metadata() {
    return this.random.pick(
      { model: this.#id() },
      { times: { [this.#id()]: 1 }, list: [this.#count] },
      { times: null },
    );
  }

  /** Cut anywhere, also inside a character. */
  #pieces(text) {
    const pieces = [];
    for (let at = 0; at < text.length; at += pieces.at(-1).length)
      pieces.push(text.slice(at, at + 1 + this.random.below(6)));
    return pieces;
  }

  #mixed(strands) {
    const events = [];
    for (let open = strands; open.length > 0; open = open.filter((strand) => strand.length > 0)) {
      events.push(open[this.random.chance(0.7) ? 0 : this.random.below(open.length)].shift());
    }
    return events;
  }

  #strand(mayWait) {
    const sourceId = this.#id();
    return this.random.pick(
      () => this.#words("text"),
      () => this.#words("reasoning"),
      () => this.#call(mayWait),
      () => this.#call(mayWait),
      () => this.#data(),
      () => [{ type: "message-metadata", messageMetadata: this.#metadata() }],
      () => [
        {
          type: "source-url",
          sourceId,
          url: "https://example.com/",
          ...this.#maybe("title", "A page"),
          ...this.#hidden(),
        },
      ],
      () => [
        {
          type: "source-document",
          sourceId,
          mediaType: "text/plain",
          title: "Notes",
          ...this.#maybe("filename", "n.txt"),
        },
      ],
      () => [
        {
          type: "file",
          mediaType: "image/png",
          url: this.random.pick("https://example.com/a.png", "data:image/png;base64,AAEC"),
          ...this.#hidden(),
        },
      ],
    )();
  }

  #words(kind) {
    const id = this.#id();
    const text =
      kind === "text" ? this.random.pick(`Say "${id}" 🎉🎉\n\\ok`, "\n\nHi", " \n", "") : `thought ${id}`;
    const deltas = this.#pieces(text).map((delta) => ({
      type: `${kind}-delta`,
      id,
      delta,
      ...(this.random.chance(0.2) && this.#hidden()),
    }));
    return [
      { type: `${kind}-start`, id, ...this.#hidden() },
      ...deltas,
      { type: `${kind}-end`, id, ...this.#hidden() },
    ];
  }

  #data() {
    const { pick } = this.random;
    return [
      {
        type: pick("data-a", "data-b"),
        ...pick({}, { id: "x" }, { id: "x" }, { id: "y", transient: true }),
        data: this.#value(),
      },
    ];
  }

  #call(mayWait) {
    const { chance, pick } = this.random;
    const [toolCallId, input] = [this.#id(), { city: pick("Oslo", "東京 🎉"), days: [1, 2] }];
    const call = {
      toolCallId,
      toolName: pick("weather", "look-up"),
      ...this.#maybe("dynamic", true),
      ...this.#maybe("title", "A tool"),
    };
    if (chance(0.2)) call.providerExecuted = true;
    const deltas = this.#pieces(JSON.stringify(input)).map((inputTextDelta) => ({
      type: "tool-input-delta",
      toolCallId,
      inputTextDelta,
    }));
    const events = chance(0.6) ? [{ type: "tool-input-start", ...call, ...this.#hidden() }, ...deltas] : [];
    if (chance(0.15)) {
      const errorText = "Invalid input";
      return [
        ...events,
        { type: "tool-input-error", ...call, input: "{bad", errorText },
        { type: "tool-output-error", toolCallId, errorText },
      ];
    }
    events.push({
      type: "tool-input-available",
      ...call,
      input,
      ...this.#hidden(),
      ...this.#maybe("toolMetadata", { server: "s" }),
    });
    if (!mayWait || call.providerExecuted || chance(0.3)) return [...events, ...this.#result(toolCallId)];
    const request = {
      type: "tool-approval-request",
      toolCallId,
      approvalId: this.#id(),
      ...this.#maybe("signature", "signed"),
    };
    return chance(0.6) ? [...events, request] : events;
  }

  #result(toolCallId) {
    const { below, chance } = this.random;
    const output = (more) => ({ type: "tool-output-available", toolCallId, output: this.#value(), ...more });
    const last = chance(0.3)
      ? { type: "tool-output-error", toolCallId, errorText: "It broke." }
      : output(this.#hidden());
    return [...Array.from({ length: below(3) }, () => output({ preliminary: true })), last];
  }
}
