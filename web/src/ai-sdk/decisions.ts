// A run's interrupts as the AI SDK has them: parts of tools that wait for an approval or for their output.
import type { Interrupt } from "../client/index.ts";
import { equalJSON } from "../client/json.ts";
import { cardsOf } from "../panel/interrupts.ts";
import { type Fields, fieldsOf, stringOf, textOf } from "../panel/values.ts";
import type { Built } from "./parts.ts";

/** What the user has given for an approval's id, or for a call's: the fields that its part gains. */
export type Given = ReadonlyMap<string, Fields>;

/** The name of the tool whose input is a question of the agent's, and whose output is the answer. */
export const QUESTION = "interrupt";

/** The calls that it asks about. One that can only be answered in words is a question, or a client's tool. */
function requestsOf(interrupt: Interrupt): { name: string; args: unknown }[] {
  return cardsOf(interrupt).flatMap(({ request, details, field }) =>
    request && field !== "answer" ? { name: request.name, args: details } : [],
  );
}

/** An interrupt may ask about several calls, and the AI SDK asks about each alone. */
export function idsOf(interrupt: Interrupt): string[] {
  const requests = requestsOf(interrupt);
  return requests.length > 1 ? requests.map((_, index) => `${interrupt.id}/${index}`) : [interrupt.id];
}

/** Marks the calls that wait. An interrupt that is about no call of the chat's gets a part of its own. */
export function addInterrupts({ parts }: Built, interrupts: readonly Interrupt[]): void {
  for (const interrupt of interrupts) {
    const requests = requestsOf(interrupt);
    const own = { type: "dynamic-tool", state: "input-available" };
    if (requests.length === 0 && !parts.some(({ toolCallId }) => toolCallId === interrupt.id))
      parts.push({ ...own, toolName: QUESTION, toolCallId: interrupt.id, input: interrupt.value });
    const ids = idsOf(interrupt);
    requests.forEach(({ name, args }, index) => {
      const isAsked = (part: Fields) =>
        part.state === "input-available" && part.type === `tool-${name}` && equalJSON(part.input, args);
      let at = parts.findIndex(isAsked);
      if (at < 0) at = parts.push({ ...own, toolName: name, toolCallId: ids[index], input: args }) - 1;
      parts[at] = { ...parts[at], state: "approval-requested", approval: { id: ids[index] } };
    });
  }
}

/** Shows what the user has given before the server has it. */
export function addGiven({ parts }: Built, given: Given): void {
  parts.forEach((part, at) => {
    const { approval, ...fields } = part;
    const waits = part.state === "approval-requested" || part.state === "input-available";
    const more = waits && given.get(stringOf(fieldsOf(approval).id ?? part.toolCallId));
    if (!more) return;
    parts[at] = { ...fields, ...more };
    if (approval)
      parts[at] = { ...parts[at], approval: { ...fieldsOf(approval), ...fieldsOf(more.approval) } };
  });
}

/** The answer to an interrupt, once all that it asks for is given. */
export function answerTo(interrupt: Interrupt, given: Given): { answer: unknown } | undefined {
  const all = idsOf(interrupt).map((id) => given.get(id));
  const [first] = all;
  if (!first || all.includes(undefined)) return undefined;
  if (first.approval) {
    const decisions = all
      .map((each) => fieldsOf(each?.approval))
      .map(({ approved, reason }) => ({ type: approved ? "approve" : "reject", message: reason }));
    return { answer: { decisions } };
  }
  if (cardsOf(interrupt)[0]?.request)
    return { answer: { decisions: [{ type: "respond", message: textOf(first.errorText ?? first.output) }] } };
  if (first.state === "output-error") return { answer: { type: "tool_error", message: first.errorText } };
  const isCall = fieldsOf(interrupt.value).type === "client_tool";
  return { answer: isCall ? { type: "tool_output", output: first.output } : first.output };
}
