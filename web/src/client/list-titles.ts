import { equalJSON } from "./json.ts";
import type { ChatTitle, TitlesUpdate } from "./list-state.ts";

/** The server's limit. */
const MAX_TITLES = 500;

/** The titles that a list has asked the server for. The server sends each once, and then its changes. */
export class FollowedTitles {
  ids: readonly number[] = [];
  readonly #held = new Map<number, ChatTitle>();

  /** Takes the most wanted first. Returns whether the server must be told. */
  follow(wanted: readonly number[]): boolean {
    const valid = wanted.filter((id) => Number.isSafeInteger(id) && id > 0);
    const ids = [...new Set(valid)].slice(0, MAX_TITLES).sort((a, b) => a - b);
    if (equalJSON(ids, this.ids)) return false;
    this.ids = ids;
    for (const id of this.#held.keys()) {
      if (!ids.includes(id)) this.#held.delete(id);
    }
    return true;
  }

  apply({ rows, gone }: TitlesUpdate): void {
    for (const row of rows) {
      if (this.ids.includes(row.id)) this.#held.set(row.id, row);
    }
    for (const id of gone) this.#held.delete(id);
  }

  clear(): void {
    this.#held.clear();
  }

  /** The titles that are held of `ids`. Returns `before` itself if they equal it. */
  of(ids: readonly number[], before: readonly ChatTitle[]): readonly ChatTitle[] {
    const titles = ids.flatMap((id) => this.#held.get(id) ?? []);
    return equalJSON(titles, before) ? before : titles;
  }
}
