"""A guard for LangGraph. It needs agent_fsm_client.py.

guard = Guard(service="shop")
node = ToolNode(tools, wrap_tool_call=guard, awrap_tool_call=guard.awrap_tool_call)
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from langchain_core.messages import AIMessage, SystemMessage, ToolMessage, convert_to_messages

from agent_fsm_client import Client, unchecked

MEDIA = ("image", "image_url", "audio", "input_audio", "video", "file")


def serialised(messages):
    """No rule reads an artifact or an attachment, and one photograph can pass the limit on a request's size."""
    dumps = [each.model_dump(mode="json", exclude={"artifact", "response_metadata"}) for each in messages]
    for dump in dumps:
        if dump["type"] == "human" and isinstance(dump["content"], list):
            dump["content"] = [
                {"type": part["type"]} if isinstance(part, dict) and part.get("type") in MEDIA else part
                for part in dump["content"]
            ]
    return dumps


def with_call(messages, call):
    """The messages with the call as it will run, since a wrapper may have changed it. None if it is not open there."""
    for index, message in reversed(list(enumerate(messages))):
        if isinstance(message, ToolMessage) and message.tool_call_id == call["id"]:
            return None
        ids = [each["id"] for each in message.tool_calls] if isinstance(message, AIMessage) else []
        if call["id"] in ids:
            calls = [call if each["id"] == call["id"] else each for each in message.tool_calls]
            changed = message.model_copy(update={"tool_calls": calls})
            return [*messages[:index], changed, *messages[index + 1 :]] if ids.count(call["id"]) == 1 else None
    return None


@dataclass(kw_only=True)
class Guard(Client):
    instructions: str | None = None
    """The system prompt, if it is not among the state's messages."""
    messages_key: str = "messages"

    def __call__(self, request, execute):
        # Only an event loop can bound the whole request, and this thread may be running one already.
        with ThreadPoolExecutor(1) as pool:
            refusal = pool.submit(asyncio.run, self._check(request)).result()
        return refusal or execute(request)

    async def awrap_tool_call(self, request, execute):
        return await self._check(request) or await execute(request)

    async def _check(self, request):
        call, state = request.tool_call, request.state
        if not isinstance(state, list):
            state = (state if isinstance(state, dict) else vars(state)).get(self.messages_key, [])
        if messages := with_call(convert_to_messages(state), call):
            system = [SystemMessage(self.instructions)] if self.instructions else []
            words = await self._refusal(call["name"], system + messages, serialised)
        else:
            words = unchecked(call["name"], "the call is not among the messages")
        return words and ToolMessage(words, name=call["name"], tool_call_id=call["id"], status="error")


guard = Guard()
"""One that takes all its settings from the environment."""
