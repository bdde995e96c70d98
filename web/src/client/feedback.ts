import type { Feedback, Message } from "./types.ts";

export const NO_FEEDBACK: readonly Feedback[] = [];

/** Finds a message's feedback among a chat's. */
export function feedbackOn(message: Message, all: readonly Feedback[]): Feedback | undefined {
  return all.find((each) => each.message_id === message.message_id && each.thread_ts === message.thread_ts);
}
