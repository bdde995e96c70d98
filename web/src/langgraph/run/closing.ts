// Ends a turn that its graph did not finish, so that the next can begin. The server says which messages the state
// must gain; this finds what the graph had stored, and writes the checkpoint.
import {
  type BaseCheckpointSaver,
  maxChannelVersion,
  uuid6,
  WRITES_IDX_MAP,
} from "@langchain/langgraph-checkpoint";
import type { Turns } from "../../agent/turns.ts";
import type { Api } from "../api.ts";
import { type Chat, CLOSES_TURN } from "../chat.ts";
import { byId, fromServer, messagesIn, type Told } from "../messages.ts";
import { nextNodes, nodeOf, pathOf, START, TOOLS_NODE, triggersTask } from "../steps.ts";
import { itemsAt, type Source, toTuple } from "../tuples.ts";
import type { ActiveRun } from "./active-run.ts";
import { type Task, tellTasks } from "./tasks.ts";

export interface Services {
  saver: BaseCheckpointSaver;
  api: Api;
  turns: Turns;
  chat: Chat;
}

/** A checkpoint, with the items of its messages channel. */
export async function load(source: Source, id: string, { channel }: Chat) {
  const row = await source.api.checkpoint(source.workflow, id);
  return row && { tuple: await toTuple(source, row), items: await itemsAt(source, row, channel) };
}

type Loaded = NonNullable<Awaited<ReturnType<typeof load>>>;

/**
 * The work that is stored past a top-level checkpoint: what its finished tasks wrote, and the state of the subgraphs
 * in those that did not finish. What `live` tasks have told of is left out.
 */
export async function storedTasks(
  source: Source,
  top: Loaded,
  chat: Chat,
  live: Task[] = [],
): Promise<Task[]> {
  const topId = top.tuple.checkpoint.id;
  const inState = new Set(messagesIn(top.items).map(({ id }) => id));
  const told = new Set(
    live.flatMap(({ path, messages = [], open }) => [
      ...messages.flatMap(({ id, changed }) => (changed ? [] : id)),
      open ? "" : idOf(path.at(-1)),
    ]),
  );
  const isNews = ({ id }: { id?: string }) => !id || !(inState.has(id) || told.has(id));
  const namespaces = new Map<string, string>();
  for await (const row of source.api.headers(source.workflow)) {
    if (row.thread_ts <= topId) break;
    if (row.checkpoint_ns && !namespaces.has(row.checkpoint_ns))
      namespaces.set(row.checkpoint_ns, row.thread_ts);
  }

  const tasks: Task[] = [];
  const finished = new Set<string>();
  const addTasksOf = ({ tuple, items }: Loaded, path: string[]) => {
    const { checkpoint, metadata, pendingWrites = [] } = tuple;
    const [step, next] = [metadata?.step ?? 0, [...new Set(nextNodes(checkpoint.channel_values))]];
    const tell = (value: unknown, name: string): Told[] =>
      messagesIn(value)
        .filter(isNews)
        .map((message, index) => ({
          id: message.id ?? `${name}-${index}`,
          message,
          unnamed: !message.id || undefined,
        }));
    if (path.length > 0) {
      if (next.includes(START) || !messagesIn(items).some(({ id }) => inState.has(id))) return;
      tasks.push(
        ...Object.keys(checkpoint.versions_seen).map((node) => ({
          path: [...path, `${node}:seen`],
          step: -1,
        })),
      );
      tasks.push({ path: [...path, ":state"], step, messages: tell(items, checkpoint.id) });
    }
    tasks.push(...next.map((node) => ({ path: [...path, `${node}:next`], step: step + 1, open: true })));
    for (const [task, channel, value] of pendingWrites) {
      if (!Object.hasOwn(WRITES_IDX_MAP, channel)) finished.add(task);
      if (channel !== chat.channel || told.has(task)) continue;
      tasks.push({
        path: [...path, `${next.length === 1 ? next[0] : ""}:${task}`],
        step: step + 1,
        messages: tell(value, task),
      });
    }
  };
  addTasksOf(top, []);
  for (const [namespace, id] of [...namespaces].sort()) {
    const path = pathOf(namespace);
    if (path.some((task) => nodeOf(task) === TOOLS_NODE || finished.has(idOf(task)) || told.has(idOf(task))))
      continue;
    const inner = await load(source, id, chat);
    // A later attempt's subgraphs have greater ids too.
    if (inner?.tuple.metadata?.parents?.[""] === topId) addTasksOf(inner, path);
  }
  return tasks;
}

function idOf(task = ""): string {
  return task.slice(task.indexOf(":") + 1);
}

/** Writes a checkpoint with no step to come after the one with an id, unless that has nothing to close. Gives its id. */
export async function closeTurn(services: Services, run: ActiveRun, id: string): Promise<string | undefined> {
  const { saver, turns, chat } = services;
  const [outgoing, live] = [chat.outgoing(), run.watcher.tasks()];
  const source = { api: services.api, serde: saver.serde, threadId: run.threadId, workflow: run.workflow };
  const top = id ? await load(source, id, chat) : undefined;
  const { tuple, items = [] } = top ?? {};
  const stored = top ? await storedTasks(source, top, chat, live) : [];
  const inState = [...byId(messagesIn(items))];
  const tail = inState.slice(
    Math.max(
      0,
      inState.findLastIndex(([, { type }]) => type !== "tool"),
    ),
  );
  const request = {
    ...run.unfinished(),
    at: tuple?.checkpoint.id,
    tail: tail.map(([id, message]) => outgoing.add({ id, message })),
    tasks: tellTasks([...stored, ...live], outgoing),
  };
  const { additions } = await turns.close(run.workflow, request, chat.answerer(outgoing));
  run.watcher.stepStored(Number.POSITIVE_INFINITY, []);
  if (!tuple || !additions) return undefined;
  const { checkpoint, metadata } = tuple;
  const known = new Set(inState.map(([id]) => id));
  const added = additions.flatMap(({ id = "", message }) => {
    const own = known.has(id) ? undefined : outgoing.byId.get(id);
    if (own && !own.id) own._updateId(id);
    return message ? fromServer(message) : (own ?? []);
  });
  if (added.length === 0 && nextNodes(checkpoint.channel_values).length === 0) return undefined;

  const values = Object.entries(checkpoint.channel_values).filter(([name]) => !triggersTask(name));
  const version = saver.getNextVersion(
    maxChannelVersion(0, ...Object.values(checkpoint.channel_versions)) as number,
  );
  const hasMessages = items.length + added.length > 0;
  const newVersions = hasMessages ? { [chat.channel]: version } : {};
  const step = (metadata?.step ?? -1) + 1;
  const closed = {
    ...checkpoint,
    id: uuid6(step),
    ts: new Date().toISOString(),
    channel_values: {
      ...Object.fromEntries(values),
      ...(hasMessages && { [chat.channel]: [...items, ...added] }),
    },
    channel_versions: { ...checkpoint.channel_versions, ...newVersions },
  };
  const closedMetadata = { parents: {}, ...metadata, source: "update" as const, step, [CLOSES_TURN]: true };
  await saver.put(run.ownConfig(checkpoint.id), closed, closedMetadata, newVersions);
  return closed.id;
}
