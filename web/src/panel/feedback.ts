// Thumbs and comments on answers.
import { html, nothing } from "lit";
import { type IconNode, MessageSquareText, ThumbsDown, ThumbsUp } from "lucide";
import { feedbackOn } from "../client/feedback.ts";
import type { Message } from "../client/index.ts";
import { iconButton } from "./buttons.ts";
import type { Controls } from "./controls.ts";
import { Editor } from "./editor.ts";
import type { FeedbackView } from "./host.ts";
import { icon } from "./icon.ts";
import type { UnsentFields } from "./unsent-fields.ts";

/** How long what was accepted shows in place of the chat's own state. A poll brings that within 2 s. */
const ECHO_MS = 3000;

interface Rating {
  readonly score: 1 | -1 | 0;
  readonly comment: string;
}

const keyOf = ({ thread_ts, message_id }: Message) => `comment ${JSON.stringify([thread_ts, message_id])}`;
const isSame = (a: Rating, b: Rating) => a.score === b.score && a.comment === b.comment;

/** One chat's feedback as the user sees it: what is saved, or what they have just given. */
export class Ratings {
  readonly #controls: Controls;
  /** Holds the text of each open comment. A redaction drops it, which closes the editor. */
  readonly #fields: UnsentFields;
  readonly #requestUpdate: () => void;
  readonly #posted = new Map<string, Rating & { isAccepted?: true }>();
  readonly #editors = new Map<string, Editor>();

  constructor(controls: Controls, fields: UnsentFields, requestUpdate: () => void) {
    this.#controls = controls;
    this.#fields = fields;
    this.#requestUpdate = requestUpdate;
  }

  view(message: Message, redraw: () => void): FeedbackView {
    const { words } = this.#controls;
    const { score, comment } = this.#ratingOf(message);
    const thumb = (own: 1 | -1, label: string, shape: IconNode) => {
      const press = ({ detail }: UIEvent) => {
        if (detail > 1) return; // The second click of a double click would take it back.
        if (own === score) this.#fields.set(keyOf(message), undefined);
        void this.#post(message, own === score ? { score: 0, comment: "" } : { score: own, comment });
      };
      return html`<button type="button" class="icon-button" aria-label=${label} title=${label}
        aria-pressed=${own === score} @click=${press}>${icon(shape)}</button>`;
    };
    const open = (event?: Event) => {
      const article = (event?.target as Element | undefined)?.closest("article");
      this.#fields.set(keyOf(message), this.#fields.get(keyOf(message)) ?? comment);
      redraw();
      const field = article?.querySelector("textarea");
      field?.focus();
      field?.setSelectionRange(field.value.length, field.value.length);
    };
    const editor = this.#editorOf(message, redraw)?.view(
      (text) => this.#post(message, { score, comment: text.trim() }),
      {
        redraw,
        words: { ...words, editField: words.commentField, editSend: words.commentSave },
      },
    );
    return {
      buttons: html`${thumb(1, words.goodAnswer, ThumbsUp)}${thumb(-1, words.badAnswer, ThumbsDown)}${
        score ? iconButton(words.comment, MessageSquareText, open) : nothing
      }`,
      comment: (score && editor) || (comment ? html`<p class="comment" dir="auto">${comment}</p>` : nothing),
    };
  }

  #ratingOf(message: Message): Rating {
    const given = feedbackOn(message, this.#controls.chat.state.feedback);
    const saved: Rating = { score: given?.score ?? 0, comment: given?.comment ?? "" };
    const posted = this.#posted.get(keyOf(message));
    if (posted?.isAccepted && isSame(posted, saved)) this.#posted.delete(keyOf(message));
    return posted ?? saved;
  }

  #editorOf(message: Message, redraw: () => void): Editor | undefined {
    const key = keyOf(message);
    const text = this.#fields.get(key);
    if (text === undefined) {
      this.#editors.delete(key);
    } else if (!this.#editors.has(key)) {
      const closed = () => {
        this.#fields.set(key, undefined);
        redraw();
      };
      const typed = (typed: string) => this.#fields.set(key, typed);
      this.#editors.set(key, new Editor("", text, { typed, closed, takesBlank: true }));
    }
    return this.#editors.get(key);
  }

  /** Resolves to whether it was accepted. */
  async #post(message: Message, rating: Rating): Promise<boolean> {
    const key = keyOf(message);
    const posted = { ...rating };
    const forget = () => {
      if (this.#posted.get(key) === posted) this.#posted.delete(key);
      this.#requestUpdate();
    };
    this.#posted.set(key, posted);
    const isAccepted = await this.#controls.rate(message, rating.score, rating.comment);
    if (isAccepted) Object.assign(posted, { isAccepted });
    setTimeout(forget, isAccepted ? ECHO_MS : 0);
    this.#requestUpdate();
    return isAccepted;
  }
}
