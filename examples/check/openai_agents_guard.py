"""A guard for OpenAI Agents. It needs agent_fsm_client.py. Hosted tools run at the provider, so it cannot stop them.

guard = Guard(service="shop")
agent = Agent(name="shop", tools=[function_tool(issue_refund, tool_input_guardrails=[guard.guardrail])])
await guard.wrap(Runner.run)(agent, "Refund my order.")
"""

import ast
import inspect
import json
from collections import Counter
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

from agents import ItemHelpers, RunHooks, RunState, ToolGuardrailFunctionOutput, ToolInputGuardrail
from pydantic_core import to_json, to_jsonable_python

from agent_fsm_client import Client, unchecked

MEDIA = ("input_image", "input_file", "input_audio")
current = ContextVar("conversation", default=None)


def serialised(items):
    """No rule reads an attachment, and one photograph can pass the limit on a request's size."""
    dumps = to_jsonable_python(items)
    for dump in dumps:
        if isinstance(dump.get("content"), list):
            dump["content"] = [
                {"type": part["type"]} if part.get("type") in MEDIA else part for part in dump["content"]
            ]
    return dumps


def as_json(output):
    """The SDK keeps a result as str() writes it, such as {'verified': True}, and rules read JSON."""
    with suppress(ValueError):
        json.loads(output)
        return output
    with suppress(Exception):
        if output.startswith(("{", "[")) or output in ("True", "False", "None"):
            return to_json(ast.literal_eval(output)).decode()
    return output


def result_of(call_id, output, status="completed"):
    return {"type": "function_call_output", "call_id": call_id, "output": output, "status": status}


class Conversation(RunHooks):
    """Everything that the models of one run were shown. A hand-off's filter hides calls, but they ran."""

    def __init__(self, hooks, held_by_provider):
        self.hooks, self.held_by_provider = hooks, held_by_provider
        self.items, self.counts, self.reply, self.results = [], Counter(), [], {}
        # There is no agent while a saved run finishes the calls that were approved.
        self.agent = None
        for name in dir(hooks):
            if name.startswith("on_") and name not in vars(Conversation):
                setattr(self, name, getattr(hooks, name))

    def add(self, items):
        """Adds those of a model's input items that are new."""
        seen = Counter()
        for item in items:
            call_id = item.get("call_id")
            key = (item.get("type"), call_id) if call_id else repr((item.get("role"), item.get("content", item)))
            seen[key] += 1
            if seen[key] > self.counts[key]:
                self.counts[key] += 1
                if item.get("type") == "function_call_output" and isinstance(item["output"], str):
                    item = self.results.get(call_id) or {**item, "output": as_json(item["output"])}
                self.items.append(item)

    async def on_llm_start(self, context, agent, system_prompt, input_items):
        self.add([*system(system_prompt), *input_items])
        ended = [item for item in self.reply if item.get("call_id") in self.results]
        hosted = [item for item in self.reply if item["type"].endswith("_call") and "call_id" not in item]
        self.add([*hosted, *ended, *(self.results[call["call_id"]] for call in ended)])
        self.agent, self.reply, self.results = agent, [], {}
        await self.hooks.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context, agent, response):
        self.reply = response.to_input_items()
        await self.hooks.on_llm_end(context, agent, response)

    async def on_tool_end(self, context, agent, tool, result):
        if call_id := getattr(context, "tool_call_id", None):
            output = result if isinstance(result, str) else to_json(result, fallback=str, bytes_mode="base64").decode()
            self.results[call_id] = result_of(call_id, output)
        await self.hooks.on_tool_end(context, agent, tool, result)

    async def around(self, context, agent):
        """The conversation with this call among the unanswered ones. None if the call is of another run."""
        latest = {item.get("call_id"): item for item in (self.reply if self.agent else self.items)}
        calls = {call_id: item for call_id, item in latest.items() if item.get("type") == "function_call"}
        call = calls.pop(context.tool_call_id, None)
        if not call or (self.agent and self.agent is not agent):
            return None
        items = [{**call, "arguments": context.tool_arguments} if it is call else it for it in self.items + self.reply]
        if self.agent:
            return items
        # A call that a person rejected gets its result only together with those that they approved.
        rejected = [key for key, each in calls.items() if context.is_tool_approved(each["name"], key) is False]
        prompt = await agent.get_system_prompt(context)
        return [*system(prompt), *items, *(result_of(key, "", "denied") for key in rejected)]


def system(prompt):
    return [{"role": "system", "content": prompt}] if prompt else []


@contextmanager
def recording(input, options):
    saved = isinstance(input, RunState)
    ids = ("conversation_id", "previous_response_id", "auto_previous_response_id")
    held = any(options.get(name) or (saved and getattr(input, f"_{name}")) for name in ids)
    conversation = Conversation(options.get("hooks") or RunHooks(), held)
    if saved:
        # The SDK has no public way to read a saved run's items.
        made = [item.to_input_item() for item in input._generated_items if item.type != "tool_approval_item"]
        conversation.add(ItemHelpers.input_to_new_input_list(input._original_input) + made)
    token = current.set(conversation)
    try:
        yield options | {"hooks": conversation}
    finally:
        current.reset(token)


@dataclass(kw_only=True)
class Guard(Client):
    @property
    def guardrail(self):
        """Goes last in the `tool_input_guardrails` of a function tool or an MCP server."""
        return ToolInputGuardrail(self._check, name="agent-fsm")

    def wrap(self, run):
        """Has `Runner.run`, `run_sync` or `run_streamed` record the conversation, which a guardrail is not shown."""

        async def awaited(starting_agent, input, **options):
            with recording(input, options) as recorded:
                return await run(starting_agent, input, **recorded)

        def called(starting_agent, input, **options):
            with recording(input, options) as recorded:
                return run(starting_agent, input, **recorded)

        return awaited if inspect.iscoroutinefunction(run) else called

    async def _check(self, data):
        conversation, context = current.get(), data.context
        if conversation and conversation.held_by_provider:
            words = unchecked(context.tool_name, "the provider keeps the conversation")
        elif not (messages := conversation and await conversation.around(context, data.agent)):
            words = unchecked(context.tool_name, "the run was not started through the guard")
        elif words := await self._refusal(context.tool_name, messages, serialised):
            conversation.results[context.tool_call_id] = result_of(context.tool_call_id, words, "failed")
        return ToolGuardrailFunctionOutput.reject_content(words) if words else ToolGuardrailFunctionOutput.allow()
