// An application as a user of the hooks would write it.
import {
  ActionBarPrimitive,
  AssistantRuntimeProvider,
  AttachmentPrimitive,
  BranchPickerPrimitive,
  ComposerPrimitive,
  ErrorPrimitive,
  MessagePrimitive,
  ThreadPrimitive,
} from "@assistant-ui/react";
import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";
import { useChatfoldRuntime } from "../../src/assistant-ui/index.ts";
import { useChat, useChatList } from "../../src/react/index.ts";

function Tool({ toolName, args, result }) {
  return <span>{`${toolName}(${args.city ?? ""}) = ${result ?? "…"}; `}</span>;
}

function Attachment() {
  return (
    <cite>
      <AttachmentPrimitive.Name />
    </cite>
  );
}

function Message() {
  return (
    <MessagePrimitive.Root role="article">
      <div className="said">
        <MessagePrimitive.Parts components={{ Text: ({ text }) => text, tools: { Fallback: Tool } }} />
      </div>
      <MessagePrimitive.Error>
        <ErrorPrimitive.Message className="error" />
      </MessagePrimitive.Error>
      <MessagePrimitive.If user>
        <MessagePrimitive.Attachments components={{ Attachment }} />
        <ActionBarPrimitive.Edit>Edit</ActionBarPrimitive.Edit>
      </MessagePrimitive.If>
      <MessagePrimitive.If assistant>
        <ActionBarPrimitive.Reload>Regenerate</ActionBarPrimitive.Reload>
        <ActionBarPrimitive.FeedbackNegative>Bad</ActionBarPrimitive.FeedbackNegative>
      </MessagePrimitive.If>
      <BranchPickerPrimitive.Root hideWhenSingleBranch>
        <BranchPickerPrimitive.Previous>Previous</BranchPickerPrimitive.Previous>
        <output>
          <BranchPickerPrimitive.Number />/<BranchPickerPrimitive.Count />
        </output>
        <BranchPickerPrimitive.Next>Next</BranchPickerPrimitive.Next>
      </BranchPickerPrimitive.Root>
    </MessagePrimitive.Root>
  );
}

function Composer({ label }) {
  return (
    <ComposerPrimitive.Root>
      <ComposerPrimitive.Input aria-label={label} />
    </ComposerPrimitive.Root>
  );
}

const COMPONENTS = { Message, EditComposer: () => <Composer label="New text" /> };

function Thread({ url, workflow, token }) {
  const chat = useChat({ url, workflow, token: () => window.badToken ?? token, action: "/action" });
  const [refusal, onError] = useState();
  return (
    <AssistantRuntimeProvider runtime={useChatfoldRuntime(chat, { attachments: "text/*", onError })}>
      <p role="status">{refusal?.status}</p>
      <main data-connection={chat.connection} data-error={chat.error?.kind} data-run={chat.run?.state}>
        <ThreadPrimitive.Messages components={COMPONENTS} />
        <Composer label="Message" />
        <ComposerPrimitive.AddAttachment>Attach</ComposerPrimitive.AddAttachment>
        <ComposerPrimitive.Cancel>Stop</ComposerPrimitive.Cancel>
      </main>
    </AssistantRuntimeProvider>
  );
}

function App({ url, token }) {
  const [workflow, setWorkflow] = useState();
  const list = useChatList({ url, token: () => window.badListToken ?? token, action: "/action" });
  window.list = list;
  return (
    <>
      <button type="button" onClick={() => list.create().then(setWorkflow)}>
        New chat
      </button>
      <input aria-label="Search" onChange={(event) => list.setSearch(event.target.value)} />
      {list.chats.map(({ id, title }) => (
        <nav key={id}>
          <button type="button" onClick={() => setWorkflow(id)}>
            {title ?? "Untitled"}
          </button>
          <button type="button" onClick={() => list.rename(id, "Renamed")}>
            Rename
          </button>
          <button type="button" onClick={() => list.delete(id)}>
            Delete
          </button>
        </nav>
      ))}
      <Thread url={url} workflow={workflow} token={token} />
    </>
  );
}

window.root = createRoot(document.querySelector("#app"));
window.root.render(
  <StrictMode>
    <App {...Object.fromEntries(new URLSearchParams(location.search))} />
  </StrictMode>,
);
