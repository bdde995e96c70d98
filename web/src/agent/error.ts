/** A request or an action was refused or, without a `status`, the server did not answer. */
export class ChatfoldError extends Error {
  override readonly name = "ChatfoldError";
  /** The HTTP status. */
  readonly status: number | undefined;
  /** The server's name for the cause, such as `redacted`, where it has one. */
  readonly code: string | undefined;
  /** The server's own words, without the route. */
  readonly reason: string | undefined;

  constructor(message: string, status?: number, options?: ErrorOptions & { code?: string; reason?: string }) {
    super(message, options);
    this.status = status;
    this.code = options?.code;
    this.reason = options?.reason;
  }
}

export function runEnded(): ChatfoldError {
  return new ChatfoldError(
    "chatfold: the run has ended: its thread was deleted, redacted or taken over",
    409,
    { code: "run_ended" },
  );
}

export function hasCode(error: unknown, ...codes: string[]): error is ChatfoldError {
  return error instanceof ChatfoldError && error.code !== undefined && codes.includes(error.code);
}

/** Only chatfold's own word counts: a proxy's 404 says nothing about what is stored. */
export function isNotFound(error: unknown): boolean {
  return hasCode(error, "workflow_not_found", "checkpoint_not_found");
}

/** Only its type and where it was thrown: its text may quote what was said. */
export function logError(error: unknown): void {
  const { name = typeof error, message = "", stack = "" } = error instanceof Error ? error : {};
  const frames = stack.replace(message, "").match(/^ {4}at .*$/gm) ?? [];
  console.error([`chatfold: a run failed with ${name}; onError gets its text`, ...frames].join("\n"));
}

/** The server words these for the user. */
const WORDED = [
  "action_refused",
  "workflow_not_found",
  "run_active",
  "run_waiting",
  "out_of_date",
  "other_format",
];

/** An error that is fit for the browser. Those of requests name routes and addresses, which are not its business. */
export function forBrowser(cause: unknown): ChatfoldError {
  if (cause instanceof ChatfoldError && cause.status && !cause.message.startsWith("chatfold:")) return cause;
  if (hasCode(cause, ...WORDED) && cause.reason)
    return new ChatfoldError(cause.reason, cause.status, { code: cause.code });
  const status = cause instanceof ChatfoldError ? (cause.status ?? 503) : 500;
  if (status === 400) return new ChatfoldError("The chat's server refused this action.", 400, { cause });
  if (status === 413) return new ChatfoldError("The message is too large to be saved.", 413, { cause });
  if (status === 429 || status > 500)
    return new ChatfoldError("The chat's server cannot be reached. Try again.", 503, { cause });
  // Ours quote nothing that was said.
  if (cause instanceof Error && cause.message.startsWith("chatfold:")) console.error(cause.message);
  else logError(cause);
  return new ChatfoldError("Something went wrong on the server.", 500, { cause });
}
