import type { Rows } from "../rows.ts";
import { selectionAround } from "../selection.ts";

/** A selection keeps this many of its rows in the document. Past that it keeps its ends, until it is copied. */
const MAX_SELECTED_ROWS = 100;

export function indexOfElement(element: Element | null | undefined): number {
  return Number(element?.closest<HTMLElement>("[data-index]")?.dataset.index ?? -1);
}

/**
 * The rows that are in the document. Unlike Lit's `repeat`, it never moves an element whose order is right:
 * a move loses the focus and the selection.
 */
export class Feed {
  readonly element: HTMLElement = Object.assign(document.createElement("div"), {
    className: "feed",
    role: "feed",
  });
  readonly #rows: Rows;
  readonly #draw: (index: number, article: HTMLElement) => void;
  readonly #articles = new Map<string, HTMLElement>();
  readonly #keys = new WeakMap<Element, string>();

  constructor(rows: Rows, draw: (index: number, article: HTMLElement) => void) {
    this.#rows = rows;
    this.#draw = draw;
  }

  article(index: number): HTMLElement | undefined {
    return this.#articles.get(this.#rows.at(index)?.key ?? "");
  }

  get focused(): HTMLElement | null {
    const { activeElement = null } = this.element.getRootNode() as Partial<ShadowRoot>;
    return this.element.contains(activeElement) ? (activeElement as HTMLElement) : null;
  }

  /** The rows that the selection touches, as far as they are in the document. */
  selected(): number[] {
    const selection = selectionAround(this.element);
    return selection
      ? this.#indexesOf([...this.element.children].filter((row) => selection.intersectsNode(row)))
      : [];
  }

  /**
   * Whether the selection runs across a cut in this row's text, and would outlast the row's being shown whole.
   * Markdown is patched in place, but other text is drawn anew, which loses a selection's end inside it.
   */
  selectsAcrossCut(index: number): boolean {
    const selection = selectionAround(this.element);
    const cuts = [...(this.article(index)?.querySelectorAll(".show-all") ?? [])];
    return cuts.some((cut) => {
      const passage = cut.previousElementSibling;
      const startsInside = passage?.contains(selection?.startContainer ?? null);
      return (
        selection?.isPointInRange(cut, 0) && (!startsInside || passage?.querySelector(".prose:not(.typed)"))
      );
    });
  }

  /** The rows that must stay, however far they are scrolled away: those with the focus and the selection. */
  held(): number[] {
    const selected = this.selected();
    const kept = selected.length > MAX_SELECTED_ROWS ? selected.toSpliced(1, selected.length - 2) : selected;
    const focused = this.focused?.closest("[data-index]");
    return [...kept, ...this.#indexesOf(focused ? [focused] : [])];
  }

  /** Leaves exactly these rows in the document, and gives their elements. Without `redraw` it draws only new ones. */
  show(indexes: readonly number[], { redraw }: { redraw: boolean }): Map<number, HTMLElement> {
    const wanted = new Map<string, number>();
    for (const index of indexes.toSorted((a, b) => a - b)) {
      const row = this.#rows.at(index);
      if (row) wanted.set(row.key, index);
    }
    for (const [key, article] of this.#articles) {
      if (wanted.has(key)) continue;
      article.remove();
      this.#articles.delete(key);
    }
    const shown = new Map<number, HTMLElement>();
    let next = this.element.firstElementChild;
    for (const [key, index] of wanted) {
      const article = this.#articles.get(key) ?? this.#create(key);
      if (article === next) next = next.nextElementSibling;
      else this.element.insertBefore(article, next);
      if (redraw || indexOfElement(article) !== index) {
        article.dataset.index = String(index);
        this.#draw(index, article);
      }
      shown.set(index, article);
    }
    return shown;
  }

  #create(key: string): HTMLElement {
    const article = Object.assign(document.createElement("article"), { tabIndex: -1 });
    this.#articles.set(key, article);
    this.#keys.set(article, key);
    return article;
  }

  #indexesOf(articles: Element[]): number[] {
    return articles
      .map((article) => this.#rows.indexOf(this.#keys.get(article) ?? "", indexOfElement(article)))
      .filter((index) => index >= 0);
  }
}
