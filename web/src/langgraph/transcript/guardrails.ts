// Which steps of a graph may still rewrite a message, and so must run before a reader sees it.

/** The nodes that `createAgent` makes of a middleware's hooks. */
const HOOK = /^(.+)\.(before_agent|before_model|after_model|after_agent)$/;
/** LangChain's middleware that takes nothing out of what a model or a tool said. */
const HARMLESS = /^(HumanInTheLoop|Summarization|ModelCallLimit|ToolCallLimit|TodoList)Middleware\b/i;
/** LangChain's middleware whose `wrapModelCall` changes the request, or repeats it, and leaves the answer alone. */
const HARMLESS_WRAPPER =
  /^((ContextEditing|DynamicSystemPrompt|model(Fallback|Refusal|Retry)|(OpenAI)?ModelRouter|(Bedrock)?PromptCaching|todoList)Middleware|LLMToolSelector|ProviderToolSearch)\./;
const TWO_SIDED = /^(PIIMiddleware\[.*\]|OpenAIModerationMiddleware)\.before_model$/;
/** An application's own node whose name says what it is for. */
const NAMED_AS_GUARDRAIL = /^(?!.*input).*(guard|moderat(e|ion)|redact|censor|saniti[sz]|pii)/i;

/** What a step may rewrite: the model's answers, or the results of tools. */
export type Guarded = "agent" | "tool";

export function isHook(node: string): boolean {
  return HOOK.test(node);
}

/** A hook that runs before the model. */
export function isPreparation(node: string): boolean {
  return HOOK.exec(node)?.[2]?.startsWith("before") ?? false;
}

/** A hook that runs after the model. */
export function followsModel(node: string): boolean {
  return isHook(node) && !isPreparation(node);
}

/** The step at which the human-in-the-loop middleware waits for a person. */
export function isApproval(node: string): boolean {
  return /^HumanInTheLoopMiddleware\b.*\.after_model$/.test(node);
}

/** LangChain's guardrails have a hook on either side of the model, so the first tells of the second. */
export function withImpliedHooks(nodes: string[]): string[] {
  const guards = nodes.flatMap((node) => TWO_SIDED.exec(node)?.[1] ?? []);
  return [...nodes, ...guards.map((guard) => `${guard}.after_model`)];
}

export class Guardrails {
  readonly #declared: ReadonlyMap<string, boolean>;

  /** `declared` says of nodes, by name, whether they may rewrite messages. */
  constructor(declared: Record<string, boolean> = {}) {
    this.#declared = new Map(Object.entries(declared));
  }

  mayRewrite(node: string, what: Guarded): boolean {
    const declared = this.#declared.get(node);
    if (declared !== undefined) return declared;
    const [, middleware = "", hook] = HOOK.exec(node) ?? [];
    if (!hook) return NAMED_AS_GUARDRAIL.test(node);
    return !HARMLESS.test(middleware) && precedes(what, hook);
  }

  /** A `wrapModelCall` is no step: the state gets only what it returns, but drafts would go round it. */
  wrapperMayRewrite(wrapper: string): boolean {
    return this.#declared.get(wrapper) ?? !HARMLESS_WRAPPER.test(wrapper);
  }

  /** Whether the application knows this step to be a guardrail, as against the saver's guess. */
  isEvident(node: string): boolean {
    return this.#declared.get(node) ?? NAMED_AS_GUARDRAIL.test(node);
  }

  mayRewriteAny(node: string): boolean {
    return this.mayRewrite(node, "agent") || this.mayRewrite(node, "tool");
  }

  /**
   * Whether this step is, or may be followed by, one that rewrites. Middleware's hooks run in a row, and a
   * declared guardrail may come after any step but the one that applies the input.
   */
  mayLeadToRewrite(node: string, what: Guarded): boolean {
    if (node !== "__start__" && this.declared().length > 0) return true;
    return this.mayRewrite(node, what) || precedes(what, HOOK.exec(node)?.[2]);
  }

  /** The application's own nodes that it has declared to be guardrails. */
  declared(): string[] {
    return [...this.#declared].filter(([, rewrites]) => rewrites).map(([node]) => node);
  }
}

/** Whether such a message is the newest when this hook runs. A tool may also end the turn. */
function precedes(what: Guarded, hook: string | undefined): boolean {
  return hook === "after_agent" || hook === (what === "agent" ? "after_model" : "before_model");
}
