// What is shown of a tool call, for its view and for search.
import type { Message } from "../client/index.ts";
import { givenParts, type Outcome, outcomeOf, type Part } from "./entry.ts";
import type { ToolViews } from "./host.ts";
import {
  contentText,
  fieldsOf,
  isFields,
  lastLine,
  oneLine,
  stringOf,
  textOf,
  withoutTerminalCodes,
} from "./values.ts";

const MAX_LISTED_FIELDS = 12;
const LINE_LENGTH = 120;
/** A narrow panel cuts the line short, so a longer one is repeated inside. */
const BRIEF_LINE_LENGTH = 40;

export interface Section {
  readonly title: "summary" | "details" | "arguments" | "response";
  readonly value: unknown;
  /** Shown in place of the value. */
  readonly parts?: readonly Part[];
}

export interface ShownCall {
  readonly name: string;
  /** What its one line says besides the name. */
  readonly line: string;
  /** Whether a section has the line's text too. */
  readonly repeatsLine: boolean;
  readonly outcome: Outcome;
  /** How the user let it run, if they were asked. */
  readonly decision?: "approved" | "approvedEdited";
  readonly sections: readonly Section[];
}

function filled(sections: Section[]): Section[] {
  return sections.filter(({ value, parts }) => parts?.length || (value != null && value !== ""));
}

function lineOf(text: string): string {
  return oneLine(withoutTerminalCodes(text.slice(0, 10 * LINE_LENGTH)), LINE_LENGTH);
}

function decisionOf(message: Message): ShownCall["decision"] {
  const { decision } = fieldsOf(message.chatfold);
  if (decision === "edited") return "approvedEdited";
  return decision === "approved" ? decision : undefined;
}

/** The call that a tool's message answers, or that an approval request asks about. */
export function callOfMessage(message: Message): ShownCall {
  const tool = message.tool_info;
  const { name, args, tool_response } = fieldsOf(tool);
  const isRequest = message.message_type === "request";
  const content = isRequest ? "" : contentText(message.content);
  const parts = isRequest ? undefined : givenParts(message);
  const startsResponse = content !== "" && stringOf(tool_response).startsWith(content.replace(/…$/, ""));
  const needsSummary = !startsResponse && (content.length > BRIEF_LINE_LENGTH || tool == null);
  return {
    name: oneLine(textOf(name), 60),
    line: lineOf(content),
    repeatsLine: startsResponse || needsSummary,
    outcome: outcomeOf(message.status),
    decision: decisionOf(message),
    sections: filled([
      { title: "summary", value: needsSummary ? content : null },
      { title: "details", value: isFields(tool) ? null : tool },
      { title: "arguments", value: args },
      { title: "response", value: tool_response, parts },
    ]),
  };
}

/** A call that is still to run, whose `text` is its arguments so far, or one that the model's provider ran. */
export function callOfPart({ type, name, text, args, result, status }: Part): ShownCall {
  const written = type === "tool_call" ? stringOf(text) : undefined;
  return {
    name: oneLine(textOf(name), 60),
    line:
      written === undefined
        ? lineOf(typeof args === "string" ? args : (JSON.stringify(args) ?? ""))
        : lastLine(written, LINE_LENGTH),
    repeatsLine: true,
    outcome: outcomeOf(status),
    sections: filled([
      { title: "arguments", value: written ?? args },
      { title: "response", value: result },
    ]),
  };
}

/** An object is listed field by field, so that code in a string keeps its lines. */
export function listedFields(value: unknown): [name: string, text: string][] | undefined {
  const fields = isFields(value) ? Object.entries(value) : [];
  if (fields.length === 0 || fields.length > MAX_LISTED_FIELDS) return undefined;
  return fields.map(([name, field]) => [oneLine(name, 60), textOf(field ?? "null")]);
}

type ToolView = ToolViews[string];
const drawn = new WeakMap<Message, { view: ToolView; result: ReturnType<ToolView> }>();

/** The embedder's own view of a tool's message, if they have one. It is drawn once for each message. */
export function customView(message: Message, views: ToolViews | undefined): Node | string | undefined {
  const { name, args, tool_response: response, steps, progress } = fieldsOf(message.tool_info);
  const view = views && typeof name === "string" && Object.hasOwn(views, name) ? views[name] : undefined;
  if (!view) return undefined;
  if (drawn.get(message)?.view !== view) {
    drawn.set(message, { view, result: undefined });
    try {
      const result = view({
        name: String(name),
        args,
        response,
        steps,
        progress,
        status: stringOf(message.status) || "success",
        message,
      });
      // A fragment empties when it is inserted, and the row may be drawn again.
      const box = result instanceof DocumentFragment ? document.createElement("div") : undefined;
      box?.append(result as Node);
      drawn.set(message, { view, result: box ?? result });
    } catch (error) {
      reportError(error); // The panel's own view stands in.
    }
  }
  return drawn.get(message)?.result ?? undefined;
}
