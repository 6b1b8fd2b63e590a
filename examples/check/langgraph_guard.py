"""A guard for LangGraph. It needs httpx.

guard = Guard(service="shop")
node = ToolNode(tools, wrap_tool_call=guard.wrap_tool_call, awrap_tool_call=guard.awrap_tool_call)
"""

import asyncio
import json
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import httpx
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage, convert_to_messages

log = logging.getLogger("agent_fsm")
TLS = httpx.create_ssl_context()
MEDIA = ("image", "image_url", "audio", "input_audio", "video", "file")


class NoAnswer(Exception):
    pass


def unchecked(tool, cause):
    words = f"{tool} could not be checked, so it did not run: {cause}."
    log.warning(words)
    return f"Error: {words}"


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
class Guard:
    service: str
    agent: str | None = None
    environment: str | None = None
    model: str | None = None
    url: str = field(default_factory=lambda: os.environ.get("AGENT_FSM_URL") or "http://127.0.0.1:4318", repr=False)
    token: str | None = field(default_factory=lambda: os.environ.get("AGENT_FSM_INGEST_TOKEN"), repr=False)
    timeout: float = 2
    """Seconds for the whole request."""
    fail_open: bool = False
    """Lets a call through, with a warning, when the service gives no valid answer. A refusal still stops it."""
    instructions: str | None = None
    """The system prompt, if it is not among the state's messages."""
    messages_key: str = "messages"

    def wrap_tool_call(self, request, execute):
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
            words = await self._refusal(call["name"], system + messages)
        else:
            words = unchecked(call["name"], "the call is not among the messages")
        return words and ToolMessage(words, name=call["name"], tool_call_id=call["id"], status="error")

    async def _refusal(self, tool, messages):
        """The words to give the model in place of the tool's result, or None if the call may go ahead."""
        try:
            decision = await self._ask(messages)
        except NoAnswer as cause:
            if self.fail_open is not True:
                return unchecked(tool, cause)
            log.warning("%s goes ahead unchecked: %s.", tool, cause)
            return None
        return None if decision["allow"] else str(decision.get("reason") or f"Error: {tool} was refused.")

    async def _ask(self, messages):
        """A cause never quotes an error of httpx, which can hold the URL's password or the token."""
        names = {"service": self.service, "agent": self.agent, "environment": self.environment, "model": self.model}
        try:
            body = {key: name for key, name in names.items() if name} | {"messages": serialised(messages)}
            content = json.dumps(body, allow_nan=False)
        except Exception:
            raise NoAnswer("the conversation cannot be written as JSON") from None
        headers = {"content-type": "application/json"} | (
            {"authorization": f"Bearer {self.token}"} if self.token else {}
        )
        try:
            async with httpx.AsyncClient(verify=TLS, timeout=None) as client:
                request = client.post(f"{self.url.rstrip('/')}/v1/check", content=content, headers=headers)
                response = await asyncio.wait_for(request, self.timeout)
        except asyncio.TimeoutError:
            raise NoAnswer("the service did not answer in time") from None
        except Exception:
            raise NoAnswer("the service could not be reached") from None
        try:
            answer = {**response.json()}
        except (ValueError, TypeError):
            answer = {}
        if answer.get("allow") is False or (answer.get("allow") is True and response.is_success):
            return answer
        if response.is_success:
            raise NoAnswer("the answer was not a decision")
        message = str(answer.get("message", "")) if response.status_code in (400, 413) else ""
        detail = f" ({message[:200]})" if message and not (self.token and self.token in message) else ""
        raise NoAnswer(f"the service answered with status {response.status_code}{detail}")
