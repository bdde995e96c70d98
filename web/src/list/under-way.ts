import type { ListActionFields } from "../client/list.ts";

/** A list's latest action of each type and chat, until its reply has come. */
export class UnderWay {
  readonly #actions = new Map<string, string>();

  hasLike(fields: ListActionFields): boolean {
    return this.#actions.has(keyOf(fields));
  }

  has(fields: ListActionFields): boolean {
    return this.#actions.get(keyOf(fields)) === JSON.stringify(fields);
  }

  add(fields: ListActionFields): void {
    this.#actions.set(keyOf(fields), JSON.stringify(fields));
  }

  /** Leaves a later action that has taken its place. */
  remove(fields: ListActionFields): void {
    if (this.has(fields)) this.#actions.delete(keyOf(fields));
  }

  clear(): void {
    this.#actions.clear();
  }
}

function keyOf(fields: ListActionFields): string {
  return fields.type === "create" ? fields.type : `${fields.type} ${fields.workflow}`;
}
