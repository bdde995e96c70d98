/** The functions that follow a changing state. */
export class Listeners<State> {
  readonly #listeners = new Set<(state: State) => void>();

  /** Returns a function that removes the listener. */
  add(listener: (state: State) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  notify(state: State): void {
    for (const listener of this.#listeners) {
      try {
        listener(state);
      } catch (error) {
        reportError(error); // A listener's bug must not pass for a broken connection.
      }
    }
  }

  clear(): void {
    this.#listeners.clear();
  }
}
