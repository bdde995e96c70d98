// Draws a row by what stands before and after it.
import { html, nothing, render } from "lit";
import {
  callsOf,
  givenParts,
  kindOf,
  labelOf,
  type Outcome,
  outcomeOf,
  type Part,
  partsOf,
} from "./entry.ts";
import { type MessageContext, messageView } from "./message-view.ts";
import type { Row, Rows } from "./rows.ts";
import { dayView } from "./time-view.ts";

function isCall(row: Row | undefined): boolean {
  return row !== undefined && ["request", "tool"].includes(kindOf(row.message));
}

/** An agent's calls stay where its draft showed them, until rows of their own follow. */
export function openCallsAt(rows: Rows, index: number): Part[] {
  const { message } = rows.at(index) as Row;
  return kindOf(message) === "agent" && !isCall(rows.at(index + 1)) ? callsOf(message) : [];
}

function outcomeOfRequest(rows: Rows, index: number): Outcome {
  const { message, result } = rows.at(index) as Row;
  if (result) return outcomeOf(result.message.status);
  const own = outcomeOf(message.status);
  if (own === "rejected" || own === "cancelled") return own;
  let after = index + 1;
  while (isCall(rows.at(after))) after++;
  return after === rows.length ? "waiting" : "noResult";
}

export function drawRow(
  article: HTMLElement,
  rows: Rows,
  index: number,
  given: Omit<MessageContext, "openCalls" | "isWordless" | "outcome"> & {
    isCurrent: boolean;
    setSize: number;
  },
): void {
  const row = rows.at(index) as Row;
  const { message } = row;
  const { words } = given;
  const kind = kindOf(message);
  const previous = rows.at(index - 1);
  const isResult = previous?.result === row;
  const leadsToCall =
    kind === "agent" &&
    outcomeOf(message.status) === "completed" &&
    (isCall(rows.at(index + 1)) ||
      callsOf(message).length > 0 ||
      partsOf(message).at(-1)?.type === "tool_call");
  const openCalls = openCallsAt(rows, index);
  const isWordless = leadsToCall && givenParts(message)?.length === 0;
  const traits = {
    paired: row.result,
    result: isResult,
    // An agent's remark on the way to a tool call needs no line of actions.
    aside: leadsToCall && !given.attempts,
    wordless: isWordless,
    draft: row.isDraft,
    current: given.isCurrent,
  };
  // The class "notice" is the panel's own, for what it says above the list.
  const classes = [
    kind === "notice" ? "remark" : kind,
    ...Object.entries(traits).flatMap(([name, applies]) => (applies ? name : [])),
  ];
  const attributes = {
    class: classes.join(" "),
    part: `message ${kind}`,
    "aria-label": isResult ? words.approvalResult : labelOf(message, words),
    "aria-posinset": String(index + 1),
    "aria-setsize": String(given.setSize),
    "aria-busy": String(row.isDraft === true && message.status !== "unknown"),
  };
  for (const [name, value] of Object.entries(attributes)) {
    if (article.getAttribute(name) !== value) article.setAttribute(name, value);
  }
  const outcome = kind === "request" ? outcomeOfRequest(rows, index) : "completed";
  render(
    html`${isResult ? nothing : dayView(message, previous?.message, words)}${messageView(message, { ...given, openCalls, isWordless, outcome })}`,
    article,
  );
}
