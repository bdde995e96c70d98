import type { ChatError } from "./types.ts";

/** An answer that asking again will not change. Every other failure is retried. */
export class Refusal extends Error {
  readonly kind: ChatError["kind"];

  constructor(kind: ChatError["kind"], message: string) {
    super(message);
    this.kind = kind;
  }
}

const KINDS: Record<number, ChatError["kind"]> = {
  400: "rejected",
  401: "unauthorized",
  403: "unauthorized",
  404: "not_found",
};

/** The refusal that an HTTP status means, if any. A socket's close code is 4000 more. */
export function refusalOf(status: number, message: string): Refusal | undefined {
  const kind = KINDS[status];
  return kind && new Refusal(kind, message);
}
