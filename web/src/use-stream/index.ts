"use client";

import { type UseStreamOptions, type UseStreamReturn, useStream } from "@langchain/react";
import { useMemo, useSyncExternalStore } from "react";
import type { ChatState, TokenSource } from "../client/index.ts";
import { failureOf } from "../react/acting.ts";
import { tokenKey, useLatest } from "../react/hook-store.ts";
import { type Rated, UNRATED } from "../react/ratings.ts";
import { ChatfoldTransport, type TransportOptions } from "./transport.ts";

export { ChatfoldTransport, type TransportOptions };

type OwnOptions = Pick<
  UseStreamOptions,
  "initialValues" | "onCreated" | "onCompleted" | "optimistic" | "tools" | "onTool"
>;

const NO_MESSAGES: never[] = [];

function useChatState<Value>(transport: ChatfoldTransport, select: (state?: ChatState) => Value): Value {
  return useSyncExternalStore(
    transport.subscribe,
    () => select(transport.state),
    () => select(),
  );
}

/**
 * `useStream` on a ChatfoldTransport, with what no transport can tell it: `stop` also stops a run that it has only
 * joined or resumed, that run's failure is its `error`, and an interrupt goes when another tab answers it.
 */
export function useChatfoldStream<State = Record<string, unknown>, Interrupt = unknown>(
  options: TransportOptions & OwnOptions,
): UseStreamReturn<State, Interrupt> & Rated & { transport: ChatfoldTransport } {
  const { url, workflow, token, action, channels, persist, fold, ...own } = options;
  const latest = useLatest(options);
  const key = JSON.stringify([url, String(workflow), tokenKey(token), channels, persist, fold]);
  // The hook opens a chat as it renders, when the latest options may still be those of the chat before.
  const renew = (first: Exclude<TokenSource, string>) => {
    const { workflow: open, token: newest } = latest.current;
    return open === workflow && typeof newest === "function" ? newest() : first();
  };
  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` stands for the options
  const transport = useMemo(
    () =>
      new ChatfoldTransport({ ...options, token: typeof token === "string" ? token : () => renew(token) }),
    [key],
  );
  transport.action = action;
  const stream = useStream<State, Interrupt>({ ...own, transport, threadId: transport.threadId } as never);
  const run = useChatState(transport, (state) => state?.run);
  const isRefused = useChatState(transport, (state) => Boolean(state?.error));
  const feedback = useChatState(transport, (state) => (state ? transport.feedback : UNRATED));

  const failure = useMemo(() => (run && failureOf(run) ? new Error(failureOf(run)) : undefined), [run]);
  const interrupts = useMemo(
    () =>
      stream.interrupts.filter(
        ({ id }) => run?.state === "waiting" && run.interrupts.some((each) => each.id === id),
      ),
    [stream.interrupts, run],
  );
  return useMemo(
    () => ({
      ...stream,
      ...(isRefused && {
        messages: NO_MESSAGES,
        toolCalls: NO_MESSAGES,
        values: { messages: NO_MESSAGES } as never,
      }),
      transport,
      feedback,
      rate: transport.rate,
      interrupts,
      interrupt: interrupts[0],
      error: stream.error ?? (stream.isLoading ? undefined : failure),
      async stop(stopOptions) {
        if (stopOptions?.cancel ?? true) await transport.stop();
        await stream.disconnect();
      },
    }),
    [stream, transport, interrupts, failure, feedback, isRefused],
  );
}
