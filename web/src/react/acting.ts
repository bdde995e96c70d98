// What the hooks of other libraries need around an action: their own fields on it, and the course of its run.
import { isRunOf } from "../client/actions.ts";
import {
  type Action,
  ActionError,
  type ActionTarget,
  type Attachment,
  type Chat,
  type ChatState,
  type Run,
} from "../client/index.ts";
import { toAttachment } from "../panel/uploads.ts";

/** Resolves once `holds` is true of the chat, or that has closed. */
export function until(chat: Chat, holds: (state: ChatState) => unknown): Promise<void> {
  return new Promise((resolve) => {
    const check = (state: ChatState) => {
      if (!holds(state) && state.connection !== "closed") return;
      unsubscribe();
      resolve();
    };
    const unsubscribe = chat.subscribe(check);
    check(chat.state);
  });
}

/** Posts an action, and resolves once the chat shows its run, or a later one. */
export async function begin(chat: Chat, post: () => Promise<string>): Promise<void> {
  const { run: before, source } = chat.state;
  const id = await post();
  // Until the server has answered, the run before is not known.
  await until(
    chat,
    ({ run }) =>
      isRunOf(run, id) || (run?.id !== before?.id && (source === "live" || run?.state === "running")),
  );
}

/** Resolves once the run that is working now has ended. */
export function ended(chat: Chat): Promise<void> {
  const id = chat.state.run?.id;
  return until(chat, ({ run }) => run?.state !== "running" || run.id !== id);
}

/** Why a run failed or was lost, if it was. */
export function failureOf(run: Run | null): string | undefined {
  if (run?.state === "failed") return run.error || "The agent failed.";
  return run?.state === "lost" ? run.error || "The agent stopped responding." : undefined;
}

/** With words to show, also where the application gave none. */
export function errorOf(thrown: unknown): Error {
  const error = thrown instanceof Error ? thrown : new Error(String(thrown));
  if (error instanceof ActionError)
    error.message ||= error.status
      ? `The request was refused (${error.status}).`
      : "The request got no reply.";
  return error;
}

/** Adds fields to each action. A function sets its own headers. */
export function withFields(
  target: ActionTarget | undefined,
  fields: object,
  headers?: HeadersInit,
): ActionTarget | undefined {
  if (!target) return undefined;
  // The copy keeps the mark of the server's own route.
  if (typeof target !== "string")
    return Object.assign((action: Action) => target({ ...action, ...fields }), target);
  return (action) => {
    const all = new Headers(headers);
    all.set("content-type", "application/json");
    return fetch(target, { method: "POST", headers: all, body: JSON.stringify({ ...action, ...fields }) });
  };
}

/** An action carries a file's bytes, so those at any other address than a data: URL are fetched. */
export async function attachmentAt(url: string, filename?: string, mimeType?: string): Promise<Attachment> {
  const name = filename || "file"; // the server needs one
  const [head, type] = /^data:([^,;]*)[^,]*;base64,/.exec(url) ?? [];
  if (head) return { name, mime_type: mimeType || type || "", data: url.slice(head.length) };
  const response = await fetch(url);
  if (!response.ok) throw new Error(`The file ${name} could not be fetched (${response.status}).`);
  const bytes = await response.blob();
  return toAttachment(new File([bytes], name, { type: mimeType || bytes.type }));
}
