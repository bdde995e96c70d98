// Interrupts as readers get them, and their answers as LangGraph wants them.
import { ChatfoldError } from "../error.ts";
import { type Fields, fieldsOf, isFields, listOf } from "../transcript/fields.ts";
import type { Interrupt } from "./routes.ts";

/** The id under which a graph's `interruptBefore` or `interruptAfter` waits. */
export const BREAKPOINT = "breakpoint";
const MAX_ANSWER_DEPTH = 64;

/** Approvals of single calls get the form of those in batches, so that a reader need know only one. */
export function forReaders({ id, value, response_schema: schema }: Fields): Interrupt {
  const { type, name, args, description } = fieldsOf(value);
  if (type !== "tool_approval") return { id: String(id), value: value ?? null };
  const { oneOf, anyOf } = fieldsOf(schema);
  const allowed = listOf(oneOf ?? anyOf ?? [schema]).map(
    (choice) => fieldsOf(fieldsOf(fieldsOf(choice).properties).type).const,
  );
  const reviewConfigs = [{ actionName: name, allowedDecisions: allowed.filter(Boolean) }];
  return { id: String(id), value: { type, actionRequests: [{ name, args, description }], reviewConfigs } };
}

export function breakpointBefore(nodes: string[]): Interrupt {
  const name = [...new Set(nodes)].join(", ");
  const reviewConfigs = [{ actionName: name, allowedDecisions: ["approve", "reject"] }];
  return { id: BREAKPOINT, value: { actionRequests: [{ name, args: {} }], reviewConfigs } };
}

/** Checks a browser's answer against its interrupt, and gives the value to resume with. */
export function resumeValue({ value }: Interrupt, answer: unknown): unknown {
  const { type, actionRequests, reviewConfigs } = fieldsOf(value);
  if (!Array.isArray(actionRequests) || !Array.isArray(reviewConfigs)) return plainAnswer(answer);
  const given = listOf(fieldsOf(answer).decisions);
  if (given.length !== actionRequests.length) {
    throw new ChatfoldError(`The answer needs ${actionRequests.length} decisions, one for each call.`, 400);
  }
  const decisions = actionRequests.map(({ name }, index) => {
    const allowed = listOf(reviewConfigs.find(({ actionName }) => actionName === name)?.allowedDecisions);
    return decisionOn(
      name,
      allowed,
      fieldsOf(given[index]),
      type === "tool_approval" ? "edited_action" : "editedAction",
    );
  });
  return type === "tool_approval" ? decisions[0] : { decisions };
}

/** An edit gives new arguments, and never another tool. */
function decisionOn(
  name: string,
  allowed: unknown[],
  { type, args, message }: Fields,
  editField: string,
): Fields {
  if (!allowed.includes(type))
    throw new ChatfoldError(`A decision on ${name} must be one of: ${allowed.join(", ")}.`, 400);
  if (type === "approve") return { type };
  if (type === "edit") {
    if (!isFields(args)) throw new ChatfoldError("An edit needs its arguments as an object.", 400);
    return { type, [editField]: { name, args: plainData(args) } };
  }
  if (type === "reject" && (message == null || message === "")) return { type };
  if (typeof message !== "string") throw new ChatfoldError("A decision's message must be text.", 400);
  return { type, message };
}

/** Graphs often add an answer to their messages, where an object could name any role. */
function plainAnswer(answer: unknown): unknown {
  if (answer === null || answer === undefined) throw new ChatfoldError("An answer cannot be null.", 400);
  const namesRole = (item: unknown) => {
    const [first] = listOf(item);
    const { role, type, content, id } = fieldsOf(item);
    return (
      role !== undefined ||
      (type !== undefined && (content ?? id) !== undefined) ||
      first === "system" ||
      first === "developer"
    );
  };
  if (namesRole(answer) || listOf(answer).some(namesRole))
    throw new ChatfoldError("An answer cannot be a message.", 400);
  return plainData(answer);
}

/** LangGraph revives objects with these keys as instances of its classes, such as a message or a command. */
function plainData(value: unknown, depth = 0): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (depth > MAX_ANSWER_DEPTH) throw new ChatfoldError("The answer is nested too deeply.", 400);
  for (const [key, inner] of Object.entries(value)) {
    if (["lc", "lg_name", "__proto__", "__overwrite__"].includes(key))
      throw new ChatfoldError(`An answer cannot have the key ${key}.`, 400);
    plainData(inner, depth + 1);
  }
  return value;
}
