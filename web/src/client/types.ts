/** A token, or a function that returns a fresh one. The function is called again before the token expires. */
export type TokenSource = string | (() => string | Promise<string>);

export interface ChatOptions {
  /** The server's URL. The default is the page's origin. */
  url?: string;
  workflow: number | string;
  token: TokenSource;
  /** The state channels to follow in `channelValues`, with "*" for all that readers get. The default is `["status"]`. */
  channels?: string[];
  /** Whether to keep a copy of the history in IndexedDB. The default is true. */
  persist?: boolean;
  /** "server" never loads the WebAssembly module. The default is "client". */
  fold?: "client" | "server";
}

/**
 * One entry of a chat. Agents may write any JSON in any field, so only the server's own stamps have a type.
 * A number that a double cannot hold is a `JSON.rawJSON` value, which `JSON.stringify` prints as stored.
 */
export interface Message {
  readonly content?: unknown;
  readonly message_type?: unknown;
  readonly message_sub_type?: unknown;
  readonly message_id?: unknown;
  readonly status?: unknown;
  readonly tool_info?: unknown;
  readonly timestamp?: unknown;
  readonly additional_context?: unknown;
  /** The checkpoint that added the message. */
  readonly thread_ts: string;
  readonly parent_ts?: string | null;
  /** On a user message: how many other branches start beside it. */
  readonly alternative_count?: number | null;
  readonly [field: string]: unknown;
}

/** What the user thinks of one message. */
export interface Feedback {
  readonly thread_ts: string;
  readonly message_id: string;
  readonly score: 1 | -1;
  readonly comment: string | null;
  readonly updated_at: string;
}

/** A question that a run waits on. */
export interface Interrupt {
  readonly id: string;
  readonly value: unknown;
}

/** One turn of the agent. */
export interface Run {
  readonly id: string;
  /** "waiting" is for answers to `interrupts`. "lost" means that its process has fallen silent. */
  readonly state: "running" | "finished" | "waiting" | "stopped" | "failed" | "lost";
  /** Whether someone has asked it to stop. */
  readonly stopping: boolean;
  /** Why it failed, or what it left open when it was lost, if the application tells its readers. */
  readonly error: string | null;
  readonly interrupts: readonly Interrupt[];
  /** The checkpoint at which it ended. */
  readonly thread_ts: string | null;
}

export interface DraftPart {
  readonly type: "text" | "reasoning" | "tool_call";
  /** For a tool call, its arguments' JSON so far. */
  readonly text: string;
  readonly name?: string;
  readonly id?: string;
}

/** A lost run's call of a tool, which may or may not have run. */
export interface UnknownCall {
  readonly name: string;
  readonly id?: string;
  readonly args?: unknown;
}

/** A message that is being generated, or a tool or subgraph that is running. */
export interface Draft {
  /** The message that takes its place has this key as `chatfold.draft`. */
  readonly key: string;
  /** The text parts, joined. */
  readonly content: string;
  readonly parts: readonly DraftPart[];
  readonly running?: {
    readonly type: "tool" | "subgraph";
    readonly name: string;
    readonly id?: string;
    /** The newest calls of its subagent, each with the start of its arguments' JSON. */
    readonly steps?: readonly { readonly name: string; readonly args: string; readonly status: string }[];
    /** What it last said of itself. */
    readonly progress?: unknown;
  };
  /** In place of a tool's `running`, while the run is lost. */
  readonly unknown?: UnknownCall;
  /** What a front end needs besides, to rebuild the agent's own message. A draft may have nothing else. */
  readonly native?: string;
}

/** A checkpoint that has other attempts beside it. */
export interface Fork {
  readonly thread_ts: string;
  /** This attempt's place in `leaves`. */
  readonly index: number;
  /** The newest checkpoint of each attempt, oldest attempt first. */
  readonly leaves: readonly string[];
}

/** The forks on the chain that ends at `leaf`. */
export interface Attempts {
  readonly leaf: string | null;
  /** The `status` channel at the leaf. */
  readonly status?: unknown;
  readonly forks: readonly Fork[];
}

/** Another attempt at a user message, and what followed it. */
export interface Branch {
  /** The checkpoint to continue this branch from. */
  readonly fork_thread_ts: string;
  readonly messages: readonly Message[];
}

/** Says what a history was folded from. */
export interface Cursor {
  readonly thread_ts: string;
  readonly max_blob_id: number;
  readonly blob_count: number;
  readonly digest: string;
}

/** Why the server refused the chat. The client has stopped, and shows no message. */
export interface ChatError {
  readonly kind: "unauthorized" | "not_found" | "rejected";
  readonly message: string;
}

export interface ChatStats {
  /** Bytes of updates and messages received, after decompression. */
  readonly bytesReceived: number;
  /** The size of the whole history as JSON. */
  readonly historyBytes: number;
  /** Updates that cut some steps, as after a fork. */
  readonly rewinds: number;
  /** Updates that replaced the whole history. */
  readonly resets: number;
}

/** Immutable, and replaced on each change. A message that did not change keeps its identity. */
export interface ChatState {
  readonly messages: readonly Message[];
  /**
   * Where `messages` came from. "preview" holds only the newest few, on a first visit. "stored" is the
   * browser's copy, whose newest messages come first and the rest a moment later.
   */
  readonly source: "none" | "stored" | "preview" | "live";
  /** Whether a checkpoint is missing, so that earlier messages cannot be reached. */
  readonly incomplete: boolean;
  readonly channelValues: Readonly<Record<string, unknown>>;
  /** On the messages of all attempts, oldest first. */
  readonly feedback: readonly Feedback[];
  /** The latest run, or null if there is none or the server has not answered yet. */
  readonly run: Run | null;
  /** What the run is generating. A draft leaves in the same change in which its message arrives. */
  readonly drafts: readonly Draft[];
  /** Who folds now. It is the server until the module has loaded. */
  readonly fold: "client" | "server";
  readonly connection: "connecting" | "live" | "polling" | "offline" | "closed";
  readonly error: ChatError | null;
  readonly cursor: Cursor | null;
  /** Rises with each redaction. Whatever was kept of the chat under a lower one may hold redacted text. */
  readonly epoch: number;
  readonly stats: ChatStats;
}
