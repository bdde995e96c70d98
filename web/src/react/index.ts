"use client";

export { feedbackOn } from "../client/feedback.ts";
export { type Asked, askedBy, textOf } from "./reading.ts";
export { type UseChatOptions, type UsedChat, useChat } from "./use-chat.ts";
export { type UseChatListOptions, type UsedChatList, useChatList } from "./use-chat-list.ts";
