"""A guard for Pydantic AI. It needs httpx.

agent = Agent(model, toolsets=[Guard(FunctionToolset(tools), service="shop")])
"""

import asyncio
import json
import logging
import os
from dataclasses import dataclass, field, replace

import httpx
from pydantic_ai import ToolFailed
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.toolsets import WrapperToolset
from pydantic_core import to_jsonable_python

log = logging.getLogger("agent_fsm")
TLS = httpx.create_ssl_context()


class NoAnswer(Exception):
    pass


def unchecked(tool, cause):
    words = f"{tool} could not be checked, so it did not run: {cause}."
    log.warning(words)
    return f"Error: {words}"


def serialised(messages):
    """No rule reads an attachment, and one photograph can pass the limit on a request's size."""
    dumps = json.loads(ModelMessagesTypeAdapter.dump_json(messages))
    for part in (part for dump in dumps for part in dump["parts"]):
        if part["part_kind"] == "user-prompt" and isinstance(part["content"], list):
            part["content"] = [
                {"kind": "binary"} if isinstance(each, dict) and each.get("kind") == "binary" else each
                for each in part["content"]
            ]
    return dumps


def as_run(given, validated):
    """The model's arguments with their validated values. With defaults, a call would equal no earlier one."""
    if isinstance(given, list) and isinstance(validated, list) and len(given) == len(validated):
        return [as_run(*pair) for pair in zip(given, validated, strict=True)]
    if not (isinstance(given, dict) and isinstance(validated, dict)):
        return validated
    # The fields of a tool's only parameter are the model's arguments.
    if len(validated) == 1 and not validated.keys() & given.keys():
        return as_run(given, inner) if isinstance(inner := next(iter(validated.values())), dict) else given
    return {key: as_run(value, validated.get(key, value)) for key, value in given.items()}


def with_call(messages, call_id, args):
    """The messages with the validated arguments, which are those that will run. None if the call is not open there."""
    for index, message in reversed(list(enumerate(messages))):
        kinds = ("tool-call", "tool-return", "retry-prompt")
        own = [part for part in message.parts if part.part_kind in kinds and part.tool_call_id == call_id]
        if own:
            if [part.part_kind for part in own] != ["tool-call"]:
                return None
            run = as_run(own[0].args_as_dict(), to_jsonable_python(args, by_alias=True, fallback=str))
            parts = [replace(part, args=run) if part is own[0] else part for part in message.parts]
            return [*messages[:index], replace(message, parts=parts), *messages[index + 1 :]]
    return None


@dataclass(kw_only=True)
class Guard(WrapperToolset):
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

    async def call_tool(self, name, tool_args, ctx, tool):
        if messages := with_call(ctx.messages, ctx.tool_call_id, tool_args):
            words = await self._refusal(name, messages)
        else:
            words = unchecked(name, "the call is not among the messages")
        if words:
            raise ToolFailed(words)
        return await super().call_tool(name, tool_args, ctx, tool)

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
