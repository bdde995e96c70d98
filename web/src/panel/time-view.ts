import { html, nothing } from "lit";
import type { Message } from "../client/index.ts";
import { dateOf } from "./values.ts";
import type { Words } from "./words.ts";

const DAY_MS = 86_400_000;

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "long" });

export function timeView(message: Message): unknown {
  const date = dateOf(message.timestamp);
  if (!date) return nothing;
  const time = clock.format(date);
  return html`<time datetime=${date.toISOString()} title="${calendar.format(date)}, ${time}">${time}</time>`;
}

/** A heading above the first message of a day. */
export function dayView(message: Message, previous: Message | undefined, words: Words): unknown {
  const date = dateOf(message.timestamp);
  const before = previous ? dateOf(previous.timestamp) : new Date(0);
  if (!date || !before || before.toDateString() === date.toDateString()) return nothing;
  const name = [words.today, words.yesterday].find(
    (_, daysAgo) => new Date(Date.now() - daysAgo * DAY_MS).toDateString() === date.toDateString(),
  );
  return html`<div class="day">${name ?? calendar.format(date)}</div>`;
}
