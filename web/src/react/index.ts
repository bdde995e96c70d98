"use client";

export { type UseChatOptions, type UsedChat, useChat } from "./use-chat.ts";
