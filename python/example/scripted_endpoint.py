"""Stands in for an agent's AG-UI endpoint, so that the guide needs no framework and no API key."""

import asyncio
import json
import re
import uuid

from fastapi import FastAPI
from fastapi.responses import StreamingResponse

app = FastAPI()


async def events_for(given):
    last, call = given["messages"][-1], None
    ids = {"threadId": given["threadId"], "runId": given["runId"]}
    yield {"type": "RUN_STARTED", **ids}
    if given.get("resume"):
        (answer,) = given["resume"]
        service = json.loads(last["toolCalls"][0]["function"]["arguments"])["service"]
        result = f"{service} is live." if answer["payload"]["approved"] else "Declined."
        yield {
            "type": "TOOL_CALL_RESULT",
            "messageId": new_id(),
            "toolCallId": answer["interruptId"],
            "content": result,
        }
        words = f"The tool reports: {result}"
    elif "count" in str(last["content"]).lower():
        words = " ".join(map(str, range(1, 1001)))
    elif asked := re.search(r"deploy (?:the )?([\w-]+)", str(last["content"]), re.IGNORECASE):
        words = f"I will deploy {asked[1]} if you agree."
        call = {"toolCallId": new_id(), "toolCallName": "deploy", "delta": json.dumps({"service": asked[1]})}
    else:
        words = "I follow a script. Ask me to **deploy the website**, or to **count**."

    message, outcome = new_id(), {"type": "success"}
    for word in re.split("(?= )", words):
        await asyncio.sleep(0.04)
        yield {"type": "TEXT_MESSAGE_CHUNK", "messageId": message, "delta": word}
    if call:
        yield {"type": "TOOL_CALL_CHUNK", "parentMessageId": message, **call}
        interrupt = {"id": call["toolCallId"], "reason": "tool_call", "toolCallId": call["toolCallId"]}
        outcome = {"type": "interrupt", "interrupts": [interrupt]}
    yield {"type": "RUN_FINISHED", **ids, "outcome": outcome}


def new_id():
    return str(uuid.uuid4())


@app.post("/")
def run(given: dict):
    lines = (f"data: {json.dumps(event)}\n\n" async for event in events_for(given))
    return StreamingResponse(lines, media_type="text/event-stream")
