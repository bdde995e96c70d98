// Decides what one top-level checkpoint does to the chat.
import type { BaseMessage } from "@langchain/core/messages";
import { type Guarded, type Guardrails, isApproval, isHook } from "./guardrails.ts";
import { isFromUser, type Placed, speakerOf, toolCallsOf } from "./message.ts";
import { digestsOf, place, type Shown, summaryIn } from "./shown.ts";
import { isMiddlewareStep, START } from "./steps.ts";

export interface Step {
  /** All of the channel's messages if `isWhole`, and else those that the step wrote or that were held. */
  messages: BaseMessage[];
  isWhole: boolean;
  next: string[];
  number: number | undefined;
  /** The application wrote it, and no node did. */
  isUpdate: boolean;
  /** The steps that were due will never run, as the turn was stopped or a new one begins. */
  abandons: boolean;
  /** The graph's nodes, as far as they are known. */
  nodes: string[];
  knowsAllNodes: boolean;
  /** A run is about to learn which hook follows an approval. */
  awaitsHooks: boolean;
  /** Ids of messages that were written for the model, where the parent checkpoint cannot tell. */
  injected: ReadonlySet<string>;
  /** Ids of messages that no guardrail will see. */
  unchecked?: ReadonlySet<string>;
}

export interface News extends Placed {
  kind: "added" | "changed" | "withheld";
}

export function advance(before: Shown, step: Step, guardrails: Guardrails): { news: News[]; shown: Shown } {
  const { placed, openCalls } = place(step.messages, before.openCalls);
  const current = digestsOf(placed);
  const wasHeld = new Set(before.held.map(({ id }) => id));
  const ranMiddleware = before.next.length > 0 && before.next.every(isMiddlewareStep);
  const afterMiddleware = ranMiddleware && !step.isUpdate && !skippedSteps(before, step.number);
  const leavesUnchecked =
    step.abandons && [...before.next, ...step.nodes].some((node) => guardrails.mayRewriteAny(node));
  const isInjected = ({ id, message }: Placed) =>
    step.injected.has(id) || (afterMiddleware && !wasHeld.has(id) && isFromUser(message));

  const news = removedWhileHeld(before, current, step, guardrails);
  for (const one of placed) {
    const earlier = before.digests.get(one.id);
    if (earlier === current.get(one.id)) continue;
    const call = one.call ?? before.held.find(({ id }) => id === one.id)?.call;
    const isAbandoned = leavesUnchecked && wasHeld.has(one.id) && !isFromUser(one.message);
    const isUnchecked = isAbandoned || step.unchecked?.has(one.id);
    if (earlier !== undefined && !isUnchecked) news.push({ ...one, call, kind: "changed" });
    if (earlier === undefined && !isInjected(one))
      news.push({ ...one, call, kind: isUnchecked ? "withheld" : "added" });
  }

  const passed = [...(before.held.length > 0 ? before.passed : []), ...before.next];
  const firstHeld = news.findIndex(
    (one) => one.kind !== "withheld" && mustWait(one, step, passed, guardrails),
  );
  const held = firstHeld < 0 ? [] : news.splice(firstHeld);
  const digests = step.isWhole ? current : new Map([...before.digests, ...current]);
  for (const { id } of held) {
    const earlier = before.digests.get(id);
    if (earlier === undefined) digests.delete(id);
    else digests.set(id, earlier);
  }
  const summary = summaryIn(step.messages) ?? (step.isWhole ? undefined : before.summary);
  return { news, shown: { digests, openCalls, summary, held, passed, next: step.next, step: step.number } };
}

/** Under `durability: "exit"`, a checkpoint stands for many steps. */
export function skippedSteps(before: Shown, step: number | undefined): boolean {
  return step !== undefined && before.step !== undefined && step > before.step + 1;
}

/** Whether messages may have come and gone between two checkpoints: in a subgraph, or in steps that were not saved. */
export function mayHaveGap(before: Shown, after: Shown, news: News[]): boolean {
  const first = news.find((one) => one.kind === "added");
  if (!first || before.held.length > 0) return false;
  const kept = [...before.digests.keys()].filter((id) => after.digests.has(id)).length;
  const hasNewSummary = after.summary !== undefined && after.summary !== before.summary;
  // A summary has a step of its own. If one step brings it with other messages, a subgraph made it.
  if (!skippedSteps(before, after.step)) return hasNewSummary && before.next.some((node) => node !== START);
  if (kept === 0) return hasNewSummary || before.digests.size > 0 || !isFromUser(first.message);
  // A subgraph's summary takes the place of one message, and removes no other from the top-level graph.
  return hasNewSummary && kept >= before.digests.size - 1;
}

/** A guardrail may take a message away. One that a summary took was said all the same. */
function removedWhileHeld(
  before: Shown,
  current: ReadonlyMap<string, string>,
  step: Step,
  guardrails: Guardrails,
): News[] {
  const rewrites = (node: string) => guardrails.mayRewriteAny(node);
  if (before.next.some(rewrites)) return [];
  const kind = step.nodes.some(rewrites) ? "withheld" : "added";
  return before.held
    .filter(({ id }) => !current.has(id) && !before.digests.has(id))
    .map((one) => ({ ...one, kind }));
}

function mustWait({ message }: Placed, step: Step, passed: string[], guardrails: Guardrails): boolean {
  const what = speakerOf(message)?.message_type as Guarded | "user";
  if (what === "user") return false;
  const guardrailIsDue = step.nodes.some(
    (node) => guardrails.mayRewrite(node, what) && !passed.includes(node),
  );
  return step.next.some((node) => {
    if (guardrails.mayRewrite(node, what)) return true;
    if (!guardrails.mayLeadToRewrite(node, what)) return false;
    // An approval may take days, and its reader needs the message. Other steps pass in a moment.
    if (isApproval(node) && toolCallsOf(message).length > 0)
      return step.awaitsHooks || step.nodes.some((other) => isDueAfterApproval(other, passed, guardrails));
    return guardrailIsDue || (isHook(node) && !step.knowsAllNodes);
  });
}

/** A guardrail at the end of the turn sees only the final answer, which calls no tools. */
function isDueAfterApproval(node: string, passed: string[], guardrails: Guardrails): boolean {
  return guardrails.mayRewrite(node, "agent") && !node.endsWith(".after_agent") && !passed.includes(node);
}
