"""A guard for Pydantic AI. It needs agent_fsm_client.py.

agent = Agent(model, toolsets=[Guarded(FunctionToolset(tools), service="shop")])
"""

import json
from dataclasses import dataclass, replace

from pydantic_ai import ToolFailed
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.toolsets import WrapperToolset
from pydantic_core import to_jsonable_python

from agent_fsm_client import Client, unchecked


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
class Guarded(Client, WrapperToolset):
    async def call_tool(self, name, tool_args, ctx, tool):
        if messages := with_call(ctx.messages, ctx.tool_call_id, tool_args):
            words = await self._refusal(name, messages, serialised)
        else:
            words = unchecked(name, "the call is not among the messages")
        if words:
            raise ToolFailed(words)
        return await super().call_tool(name, tool_args, ctx, tool)
