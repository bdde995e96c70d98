"use client";

import {
  type AppendMessage,
  type AssistantRuntime,
  type ExportedMessageRepository,
  type FeedbackAdapter,
  MessageNotSentError,
  type ThreadMessage,
  useExternalStoreRuntime,
} from "@assistant-ui/react";
import { useEffect, useMemo, useReducer, useState } from "react";
import { useLatest } from "../react/hook-store.ts";
import type { UsedChat } from "../react/index.ts";
import { attachmentAdapter, uploadsOf } from "./attachments.ts";
import {
  answerOf,
  idOf,
  messageOf,
  type Submitted,
  settledMessageOf,
  submittedOn,
  type Turn,
  turnsOf,
  withFeedback,
} from "./turns.ts";

/**
 * Refused scores, by message id. assistant-ui shows a pressed thumb until the message's own feedback changes, so each
 * of these stands as that for one render.
 */
type Refused = ReadonlyMap<string, Submitted>;
const NONE_REFUSED: Refused = new Map();

/** The chain on show, and beside each fork a stand-in for each other attempt, which is fetched once chosen. */
function repositoryOf(
  turns: readonly Turn[],
  { run, drafts, leaf, feedback }: UsedChat,
  refused: Refused,
): ExportedMessageRepository {
  const openRun = leaf === null && run?.state !== "finished" && run?.state !== "stopped" ? run : null;
  const last = turns.at(-1);
  const position = last ? last.position + last.entries.length : 0;
  const needsAnswer = last?.role !== "assistant" && (openRun || drafts.length > 0);
  const chain = needsAnswer ? [...turns, { role: "assistant" as const, position, entries: [] }] : turns;

  const messages: ExportedMessageRepository["messages"] = [];
  let parentId: string | null = null;
  for (const turn of chain) {
    const isOpen = turn === chain.at(-1) && turn.role === "assistant";
    const said = isOpen ? messageOf(turn, openRun, drafts) : settledMessageOf(turn);
    const message = withFeedback(said, refused.get(said.id) ?? submittedOn(turn, feedback));
    const attempts = turn.fork?.leaves.map((_, attempt) => idOf(turn, attempt)) ?? [message.id];
    for (const id of attempts)
      messages.push({ parentId, message: id === message.id ? message : { ...message, id } });
    parentId = message.id;
  }
  return { messages, headId: parentId };
}

function textOf({ content }: AppendMessage): string {
  return content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
}

export interface RuntimeOptions {
  /** Lets the user attach files: of any kind, or of those listed as in a file input's `accept`. */
  attachments?: boolean | string;
  /** Gets each action that was refused, of which assistant-ui shows nothing. By default it goes to the console. */
  onError?: (error: Error) => void;
}

/** A runtime for assistant-ui's `AssistantRuntimeProvider`, from what `useChat` returns. */
export function useChatfoldRuntime(
  chat: UsedChat,
  { attachments, onError = console.error }: RuntimeOptions = {},
): AssistantRuntime {
  const { messages, forks, run, leaf } = chat;
  const [failures, countFailure] = useReducer((count: number) => count + 1, 0);
  const [refused, setRefused] = useState(NONE_REFUSED);
  const turns = useMemo(() => turnsOf(messages, forks), [messages, forks]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new repository takes assistant-ui off a stand-in
  const messageRepository = useMemo(
    () => repositoryOf(turns, chat, refused),
    [turns, chat, refused, failures],
  );
  const firstEntry = (id: string | null) => turns.find((turn) => idOf(turn) === id)?.entries[0];
  const latest = useLatest({ turns, chat, onError });
  const adapters = useMemo(() => {
    const feedback: FeedbackAdapter = {
      submit({ message: { id }, type, comment }) {
        const { turns, chat, onError } = latest.current;
        const answer = answerOf(turns.find((turn) => idOf(turn) === id));
        const posted = answer
          ? chat.rate(answer, type === "positive" ? 1 : -1, comment)
          : Promise.reject(new Error("An answer can be rated once it is saved."));
        posted.catch((error) => {
          setRefused((before) => new Map(before).set(id, { type, comment }));
          onError(error);
        });
      },
    };
    return {
      feedback,
      attachments: attachments ? attachmentAdapter(attachments === true ? "*" : attachments) : undefined,
    };
  }, [attachments, latest]);

  /** This error has assistant-ui put the text back in its composer. */
  function notSent(cause: Error): never {
    onError(cause);
    throw Object.assign(new MessageNotSentError(cause.message || undefined), { cause });
  }

  /** assistant-ui reports a switch of branches as the messages that it now shows. */
  function showChosen(shown: readonly ThreadMessage[]): void {
    const turn = turns[shown.length - 1];
    const chosen = turn?.fork?.leaves.find(
      (_, attempt) => attempt !== turn.fork?.index && idOf(turn, attempt) === shown.at(-1)?.id,
    );
    if (chosen) chat.showAttempt(chosen).catch(countFailure);
  }

  const runtime = useExternalStoreRuntime<ThreadMessage>({
    messageRepository,
    adapters,
    isRunning: leaf === null && run?.state === "running",
    isLoading: chat.source === "none" && !chat.error,
    isDisabled: chat.error !== null,
    setMessages: showChosen,
    async onNew(message) {
      await uploadsOf(message)
        .then((uploads) => chat.send(textOf(message), uploads))
        .catch(notSent);
      chat.showLatest();
    },
    async onEdit(message) {
      const entry = firstEntry(message.sourceId);
      if (entry) await chat.edit(entry, textOf(message)).catch(notSent);
      chat.showLatest();
    },
    async onReload(_, { sourceId }) {
      const entry = firstEntry(sourceId);
      const posted = entry ? chat.retry(entry) : run && chat.resume(run.id);
      await posted?.then(chat.showLatest, onError);
    },
    async onCancel() {
      await chat.stop().catch(onError);
    },
  });
  useEffect(() => setRefused((now) => (now === refused ? NONE_REFUSED : now)), [refused]);
  return runtime;
}
