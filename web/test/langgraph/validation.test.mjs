import { randomUUID } from "node:crypto";
import { deltaChannelHistoryTests, validate } from "@langchain/langgraph-checkpoint-validation";
import { useServer } from "./support.mjs";

const context = useServer();

// The suite expects each saver to start empty, which a prefix of its own sees to.
const initializer = {
  checkpointerName: "ChatfoldSaver",
  createCheckpointer: () => context.saver({ prefix: `${randomUUID()}/` }),
};

validate(initializer);
deltaChannelHistoryTests(initializer);
