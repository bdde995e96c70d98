// Reads an interrupt's value, which may be any JSON, as the cards that show it.
import type { Interrupt } from "../client/index.ts";
import { actionRequestsOf } from "./status.ts";
import { type Fields, fieldsOf, isFields, stringOf, textOf } from "./values.ts";

export interface Decision {
  readonly type: "approve" | "edit" | "reject" | "respond";
  readonly args?: unknown;
  readonly message?: string;
}

/** A tool call that waits for a decision. */
export interface Request {
  readonly name: string;
  readonly allowed: readonly unknown[];
}

/** What the user has done with a card so far. It outlasts a reload. */
export interface Entered {
  /** What is open: a text field, or with "arguments" one for each argument. */
  field?: "answer" | "arguments" | "json" | "reason";
  text: string;
  /** What was typed for single arguments, by their numbers. */
  edits?: Record<number, string>;
  decision?: Decision;
}

/** One approval or one question. */
export interface Card extends Entered {
  /** Undefined for a question. */
  readonly request?: Request;
  readonly prompt: string;
  /** A tool call's arguments, or what a question holds besides its prompt. */
  readonly details: unknown;
  error?: string;
}

const BUTTONS = ["approve", "edit", "reject"];
const PROMPT_FIELDS = ["question", "message", "prompt", "text"];

export function cardsOf(interrupt: Interrupt): Card[] {
  const requests = actionRequestsOf(interrupt);
  if (requests.length === 0) return [questionCard(interrupt.value)];
  const { reviewConfigs, review_configs } = fieldsOf(interrupt.value);
  const configs = [reviewConfigs ?? review_configs].flat().map(fieldsOf);
  return requests.map((request) => approvalCard(fieldsOf(request), configs));
}

function approvalCard({ name, args, description }: Fields, configs: readonly Fields[]): Card {
  const config = configs.find((each) => (each.actionName ?? each.action_name) === name);
  const listed = config?.allowedDecisions ?? config?.allowed_decisions;
  const allowed = Array.isArray(listed) ? listed : BUTTONS;
  // The middleware's default description ends with the tool and its arguments, which the card shows anyway.
  const [prompt = ""] = stringOf(description).split(`\n\nTool: ${textOf(name)}\nArgs: `);
  return {
    request: { name: textOf(name), allowed },
    prompt,
    details: args,
    field: BUTTONS.some((type) => allowed.includes(type)) ? undefined : "answer",
    text: "",
  };
}

function questionCard(value: unknown): Card {
  const question = { field: "answer", text: "" } as const;
  if (value == null || typeof value === "string")
    return { ...question, prompt: value ?? "", details: undefined };
  const name = isFields(value) && PROMPT_FIELDS.find((field) => typeof value[field] === "string");
  if (!name) return { ...question, prompt: "", details: value };
  const { [name]: prompt, ...details } = fieldsOf(value);
  return { ...question, prompt: stringOf(prompt), details };
}
