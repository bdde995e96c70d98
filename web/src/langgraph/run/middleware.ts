// What can be told of a middleware from the object itself, beyond the names of its steps.
import type { Fields } from "../transcript/fields.ts";

type Hook = (state: Fields, runtime: Fields) => unknown;

export interface Middleware {
  name: string;
  wrapModelCall?: unknown;
  beforeModel?: Hook;
  afterModel?: Hook;
}

/** The names by which `guardrails` knows these middleware's `wrapModelCall`. */
export function wrappersOf(middleware: Middleware[]): string[] {
  return middleware.filter((one) => one.wrapModelCall).map(({ name }) => `${name}.wrap_model_call`);
}

/**
 * Whether this step is LangChain's PII middleware, set to leave answers or results alone. Its options are
 * hidden in a closure, but a hook that is switched off returns before it reads the messages.
 */
export function isSwitchedOff(middleware: Middleware, node: string, context: Fields): boolean {
  const hook = node.endsWith(".after_model") ? middleware.afterModel : middleware.beforeModel;
  if (!/^PIIMiddleware\[.*\]\.(before|after)_model$/.test(node) || typeof hook !== "function") return false;
  let wasRead = false;
  const state = {
    get messages() {
      wasRead = true;
      return [];
    },
  };
  hook(state, { context: { ...context, applyToInput: false } });
  return !wasRead;
}
