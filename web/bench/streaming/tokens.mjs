// What each answer says and when, so that a subscriber can check and time a token by its place alone.
export const TOKEN_LENGTH = 4;

/** Milliseconds on a clock that all processes share. */
export const now = () => Number(process.hrtime.bigint() / 1000n) / 1000;

export const tokenAt = (index) => `${index.toString(36).padStart(TOKEN_LENGTH - 1, "0")},`;

/** When a token is due. The answers take turns, evenly spread. */
export function dueAt({ startsAt, answers, rate }, answer, index) {
  return startsAt + ((index + answer / answers) * 1000) / rate;
}
