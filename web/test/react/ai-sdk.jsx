// One view for two hooks: the AI SDK's own on its plain route, and ours.
import { useChat } from "@ai-sdk/react";
import {
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from "ai";
import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";
import { useChatfold } from "../../src/ai-sdk/index.ts";

const query = Object.fromEntries(new URLSearchParams(location.search));

function Part({ part, chat }) {
  if (part.type === "file") return <img alt={part.filename} src={part.url} />;
  if (part.state !== "approval-requested") return part.text;
  const decide = (approved) =>
    chat.addToolApprovalResponse({ id: part.approval.id, approved, reason: approved ? undefined : "No" });
  return (
    <span>
      <button type="button" onClick={() => decide(true)}>
        Approve
      </button>
      <button type="button" onClick={() => decide(false)}>
        Decline
      </button>
    </span>
  );
}

function View({ chat }) {
  const [text, setText] = useState("");
  window.chat = chat;
  return (
    <form action={() => void chat.sendMessage({ text })}>
      {chat.messages.map(({ id, parts }) => (
        <p key={id}>
          {[...parts.entries()].map(([at, part]) => (
            <Part key={at} part={part} chat={chat} />
          ))}
        </p>
      ))}
      <input aria-label="Message" value={text} onChange={(event) => setText(event.target.value)} />
      <button type="button" onClick={chat.stop}>
        Stop
      </button>
    </form>
  );
}

async function onToolCall({ toolCall: { toolName: tool, toolCallId } }) {
  if (tool !== "locate") return;
  window.located = (window.located ?? 0) + 1;
  window.chat.addToolOutput({ tool, toolCallId, output: { city: "Oslo" } });
}

const sendAutomaticallyWhen = (chat) =>
  lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
  lastAssistantMessageIsCompleteWithToolCalls(chat);

const Plain = () => <View chat={useChat({ onToolCall, sendAutomaticallyWhen })} />;
const Ours = () => <View chat={useChatfold({ ...query, action: "/action", onToolCall })} />;

window.root = createRoot(document.getElementById("app"));
window.root.render(<StrictMode>{query.workflow ? <Ours /> : <Plain />}</StrictMode>);
