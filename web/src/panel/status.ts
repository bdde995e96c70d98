import { oneLine, stringOf } from "./values.ts";

export interface Status {
  readonly label: string;
  readonly tone: "working" | "warning" | "danger" | "success" | "quiet";
}

const STATUSES: readonly [RegExp, Status][] = [
  [/^(execution|running)$/i, { label: "Working", tone: "working" }],
  [/^planning$/i, { label: "Planning", tone: "working" }],
  [/approval_required$/i, { label: "Needs approval", tone: "warning" }],
  [/^(input_required|idle)$/i, { label: "Ready", tone: "success" }],
  [/^(completed|finished)$/i, { label: "Completed", tone: "quiet" }],
  [/^(error|failed|approval_error)$/i, { label: "Failed", tone: "danger" }],
];

/** A value of the status channel in a reader's words. An unknown one is shown as it is. */
export function describeStatus(value: unknown): Status | undefined {
  const status = oneLine(stringOf(value), 40);
  if (!status) return undefined;
  return (
    STATUSES.find(([pattern]) => pattern.test(status))?.[1] ?? {
      label: status.replaceAll("_", " "),
      tone: "quiet",
    }
  );
}
