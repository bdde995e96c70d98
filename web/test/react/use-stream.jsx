// One view for LangChain's own hook on our transport, and for our hook around that.
import { useStream } from "@langchain/react";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { ChatfoldTransport, useChatfoldStream } from "../../src/use-stream/index.ts";

const { hook, ...query } = Object.fromEntries(new URLSearchParams(location.search));
const options = { ...query, action: "/action" };
const transport = new ChatfoldTransport(options);
window.transport = transport;

function View({ stream }) {
  window.stream = stream;
  return (
    <form action={(form) => void stream.submit({ messages: [{ type: "human", content: form.get("text") }] })}>
      {stream.messages.map(({ id, text }) => (
        <p key={id}>{text}</p>
      ))}
      <input aria-label="Message" name="text" />
      <button type="button" onClick={() => stream.stop()}>
        Stop
      </button>
    </form>
  );
}

const Theirs = () => <View stream={useStream({ transport, threadId: transport.threadId })} />;
const Ours = () => <View stream={useChatfoldStream(options)} />;

window.root = createRoot(document.getElementById("app"));
window.root.render(<StrictMode>{hook ? <Ours /> : <Theirs />}</StrictMode>);
