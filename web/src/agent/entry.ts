// The entries of `ui_chat_log`, as the server makes them.

export interface ToolCall {
  id?: string;
  name: string;
  args: unknown;
}

/** `start` and `end` count code points of the part's text. */
export interface Citation {
  url?: string;
  title?: string;
  start?: number;
  end?: number;
}

export interface TextPart {
  type: "text";
  text: string;
  citations?: Citation[];
}

/** A tool that the model's provider ran. */
export interface ServerToolPart {
  type: "server_tool";
  name: string;
  args?: unknown;
  result?: string;
  status?: "success" | "failure";
}

export interface AttachmentPart {
  type: "attachment";
  /** The hex SHA-256 of the bytes, if the message held them. */
  attachment?: string;
  url?: string;
  mime_type?: string;
  name?: string;
  size?: number;
}

export type Part =
  | TextPart
  | ServerToolPart
  | AttachmentPart
  | { type: "reasoning" | "refusal"; text: string }
  | { type: "unknown"; name: string };

export interface Entry {
  message_id: string;
  /** A notice marks something that is missing from the chat. */
  message_type: "user" | "agent" | "tool" | "notice";
  /** The message as plain text. */
  content: string;
  timestamp: string;
  status: "success" | "failure" | "stopped" | "truncated" | "rejected" | "cancelled" | "pending" | "unknown";
  /** Who speaks, if it is neither the user nor the assistant. */
  role?: string;
  /** The id of the call that a tool entry answers. */
  correlation_id?: string;
  /** An agent entry has `tool_calls`, and a tool entry the rest. */
  tool_info?: Partial<ToolCall> & { tool_response?: string; tool_calls?: ToolCall[] };
  chatfold?: {
    /** Present when the message is more than plain text. The panel then draws these instead. */
    parts?: Part[];
    /** The key of the draft that this entry replaces. */
    draft?: string;
    /** Replaces the standing entry with this id and type. */
    edit?: true;
  };
}
