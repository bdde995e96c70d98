/** A request or an action was refused or, without a `status`, the server did not answer. */
export class ChatfoldError extends Error {
  override readonly name = "ChatfoldError";
  /** The HTTP status. */
  readonly status: number | undefined;
  /** The server's name for the cause, such as `redacted`, where it has one. */
  readonly code: string | undefined;

  constructor(message: string, status?: number, options?: ErrorOptions & { code?: string }) {
    super(message, options);
    this.status = status;
    this.code = options?.code;
  }
}

export function hasCode(error: unknown, ...codes: string[]): error is ChatfoldError {
  return error instanceof ChatfoldError && error.code !== undefined && codes.includes(error.code);
}

/** Only chatfold's own word counts: a proxy's 404 says nothing about what is stored. */
export function isNotFound(error: unknown): boolean {
  return hasCode(error, "workflow_not_found", "checkpoint_not_found");
}
