import type { Chat } from "./chat.ts";
import { isOwnRoute, post } from "./post.ts";
import { randomId } from "./random.ts";
import type { Run } from "./types.ts";

/** A file as an action carries it. */
export interface Attachment {
  readonly name: string;
  readonly mime_type: string;
  /** The bytes in Base64. */
  readonly data: string;
}

/** What a user asks the agent's application to do. */
export type ActionFields =
  | { type: "send"; text: string; attachments?: readonly Attachment[]; from?: string }
  | { type: "retry"; thread_ts: string; message_id: unknown }
  | { type: "retry"; run: string }
  | { type: "edit"; thread_ts: string; message_id: unknown; text: string }
  | { type: "answer"; run: string; answers: Readonly<Record<string, unknown>> }
  | { type: "feedback"; thread_ts: string; message_id: unknown; score: 1 | -1 | 0; comment?: string }
  | { type: "stop"; run?: string };

/** The body that the application passes to the saver's `handle`. */
export type Action = ActionFields & { workflow: number; id: string };

/**
 * The URL to post actions to, or a function that posts one, as for adding a header. Only the server's own route
 * for actions gets the token.
 */
export type ActionTarget<Body = Action> = string | ((action: Body) => Promise<Response>);

/** Why an action was not accepted. */
export class ActionError extends Error {
  override readonly name = "ActionError";
  /** The reply's status, or 0 if there was none. */
  readonly status: number;
  /** The action's id. If a run with this id appears, the action arrived and only its reply was lost. */
  id = "";

  /** `message` is the application's own words, or empty if it gave none. */
  constructor(status: number, message = "") {
    super(message);
    this.status = status;
  }
}

export const REPLY_TIMEOUT_MS = 60_000;
const REPLY_AFTER_RUN_MS = 2000;
const MAX_REASON_LENGTH = 500;

/** A run has its action's id, with a suffix if an earlier run of that action lost the message. */
export function isRunOf(run: Run | null, action: string): boolean {
  return run?.id.split("~")[0] === action;
}

/**
 * Posts one chat's actions. An action whose reply was lost may have been done, so the same action keeps its id
 * until it is accepted or another run begins, and the application does it once.
 */
export class ActionPoster {
  readonly #chat: Chat;
  readonly #target: () => ActionTarget | undefined;
  /** By the action's fields as JSON. */
  readonly #unconfirmed = new Map<string, { id: string; posting?: Promise<string> }>();
  #latestRun: string | undefined;

  constructor(chat: Chat, target: () => ActionTarget | undefined) {
    this.#chat = chat;
    this.#target = target;
  }

  /** Resolves to the action's id once it is accepted, and otherwise rejects with an ActionError. */
  post(fields: ActionFields): Promise<string> {
    const { run } = this.#chat.state;
    if (run?.id !== this.#latestRun) this.#unconfirmed.clear();
    this.#latestRun = run?.id;

    const key = JSON.stringify(fields);
    const entry = this.#unconfirmed.get(key) ?? { id: randomId() };
    const { id } = entry;
    this.#unconfirmed.set(key, entry);
    entry.posting ??= this.#deliver({ ...fields, workflow: this.#chat.workflow, id }).then(
      () => {
        this.#unconfirmed.delete(key);
        return id;
      },
      (error) => {
        entry.posting = undefined;
        // Giving it twice does no harm, while its old id would be passed over even after another score.
        if (fields.type === "feedback") this.#unconfirmed.delete(key);
        throw Object.assign(error instanceof ActionError ? error : new ActionError(0), { id });
      },
    );
    return entry.posting;
  }

  /**
   * The reply decides, since a run can start and yet fail to save the message. Only where the reply is lost, or
   * the route holds it until the run's end, is seeing the run as good. Under the server's own route it must be at
   * work too, as its agent may refuse it until then.
   */
  #deliver(action: Action): Promise<void> {
    let unsubscribe: () => void;
    let timer: ReturnType<typeof setTimeout>;
    let hasRun = false;
    const target = this.#chat.authorized(this.#target());
    const before = this.#chat.state.cursor?.thread_ts;
    return new Promise<void>((resolve, reject) => {
      timer = setTimeout(reject, REPLY_TIMEOUT_MS);
      unsubscribe = this.#chat.subscribe(({ run, cursor, drafts }) => {
        const mayBeRefused = isOwnRoute(target) && cursor?.thread_ts === before && drafts.length === 0;
        if (hasRun || !isRunOf(run, action.id) || mayBeRefused) return;
        hasRun = true;
        clearTimeout(timer);
        timer = setTimeout(resolve, REPLY_AFTER_RUN_MS);
      });
      deliver(target, action).then(
        () => resolve(),
        (error) => (hasRun && !(error instanceof ActionError) ? resolve() : reject(error)),
      );
    }).finally(() => {
      unsubscribe();
      clearTimeout(timer);
    });
  }
}

/** Resolves to the reply, if that accepts the action. */
export async function deliver<Body>(target: ActionTarget<Body> | undefined, action: Body): Promise<Response> {
  if (!target) throw new ActionError(0, "no action is set to post to");
  const response = await (typeof target === "function" ? target(action) : post(target, action));
  // An expired session is often redirected to a sign-in page, whose 200 says nothing of the action.
  const signInPage = response.redirected && response.headers.get("content-type")?.includes("html");
  if (signInPage) throw new ActionError(401);
  if (!response.ok) throw new ActionError(response.status, reasonIn(await response.text()));
  return response;
}

/** A refusal's text, or its JSON's `message`. A proxy's error page is no reason to show. */
function reasonIn(body: string): string {
  let reason: unknown = body;
  try {
    reason = JSON.parse(body).message;
  } catch {}
  return typeof reason === "string" && !/^\s*</.test(reason) ? reason.trim().slice(0, MAX_REASON_LENGTH) : "";
}
