"""Stands in for a real model, so that the example needs no API key."""

import json
import re
import time
import uuid

from langchain_core.language_models.chat_models import BaseChatModel, generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk


def reply_to(message):
    """The words, and the tool calls."""
    if message.type == "tool":
        return f"The tool reports: {message.text}", []
    if "count" in message.text.lower():
        return " ".join(map(str, range(1, 1001))), []
    asked = re.search(r"deploy (?:the )?([\w-]+)", message.text, re.IGNORECASE)
    if not asked:
        return "I am a scripted model. Ask me to **deploy the website**, or to **count**.", []
    call = {"id": str(uuid.uuid4()), "name": "deploy", "args": json.dumps({"service": asked[1]}), "index": 0}
    return f"I will deploy {asked[1]} if you agree.", [call]


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _stream(self, messages, stop=None, run_manager=None, **options):
        words, calls = reply_to(messages[-1])
        for word in re.split("(?= )", words):
            time.sleep(0.04)
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=calls))

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return generate_from_stream(self._stream(messages))
