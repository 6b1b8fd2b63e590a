"""Plays the script in each line of input under a guard, and prints what ran, what the model got back and warnings."""

import asyncio
import itertools
import json
import logging
import sys
import traceback

INSTRUCTIONS = "You help the members of a library."
PROMPT = "Please reserve Dune for me."
played = {}
logging.getLogger("agent_fsm").addFilter(lambda record: played["warnings"].append(record.getMessage()))


def tools_of(failure):
    def verify_identity(id: str) -> dict:
        """Checks who the customer is."""
        played["ran"].append(f"verify_identity {id}")
        if id == "broken":
            raise failure("The postcodes differ.")
        return {"verified": id != "eve"}

    def issue_refund(id: str) -> dict:
        """Pays an order back."""
        played["ran"].append(f"issue_refund {id}")
        return {"refunded": id}

    def get_order(id: str) -> dict:
        """Looks an order up."""
        played["ran"].append(f"get_order {id}")
        return {"state": "pending"}

    return [verify_identity, issue_refund, get_order]


def asks_first(id):
    return id.startswith(("approved", "denied"))


def photo(mode):
    return "A" * (5_000_000 if mode == "photo" else 4)


async def pydantic_ai(reply, options, mode):
    from pydantic import BaseModel
    from pydantic_ai import (
        Agent,
        BinaryContent,
        DeferredToolRequests,
        DeferredToolResults,
        FunctionToolset,
        ModelResponse,
        TextPart,
        ToolCallPart,
        ToolDenied,
        ToolFailed,
    )
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai_guard import Guarded

    def model(messages, info):
        return ModelResponse([ToolCallPart(name, args, id) for id, name, args in reply()] or [TextPart("Done.")])

    class Blind(Guarded):
        async def call_tool(self, name, tool_args, ctx, tool):
            ctx.tool_call_id = "another"
            return await super().call_tool(name, tool_args, ctx, tool)

    class Customer(BaseModel, str_strip_whitespace=True):
        id: str
        country: str = "UK"

    verify, *others = tools_of(ToolFailed)

    def verify_identity(customer: Customer) -> dict:
        return verify(customer.id)

    guarded = (Blind if mode == "unseen" else Guarded)(FunctionToolset([verify_identity, *others]), **options)
    toolset = guarded.approval_required(lambda ctx, tool, args: asks_first(args.get("id") or args["customer"].id))
    agent = Agent(
        FunctionModel(model), toolsets=[toolset], instructions=INSTRUCTIONS, output_type=[str, DeferredToolRequests]
    )
    result = await agent.run([PROMPT, BinaryContent(photo(mode).encode(), media_type="image/png")])
    while isinstance(result.output, DeferredToolRequests):
        verdicts = {
            call.tool_call_id: call.args["id"].startswith("approved") or ToolDenied("Not today.")
            for call in result.output.approvals
        }
        decided = DeferredToolResults(approvals=verdicts)
        result = await agent.run(message_history=result.all_messages(), deferred_tool_results=decided)
    returns = [part for each in result.all_messages() for part in each.parts if part.part_kind == "tool-return"]
    return [part.content if part.outcome == "failed" else part.outcome for part in returns]


async def langgraph(reply, options, mode, asynchronous=False):
    from langchain_core.messages import AIMessage, HumanMessage
    from langchain_core.tools import StructuredTool, ToolException
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition
    from langgraph_guard import Guard

    def model(state):
        calls = [{"name": name, "args": args, "id": id} for id, name, args in reply()]
        extra = {"parsed": object()} if mode == "object" else {}
        return {"messages": [AIMessage("" if calls else "Done.", tool_calls=calls, additional_kwargs=extra)]}

    def tool_of(function):
        async def coroutine(id: str):
            return function(id)

        body = {"coroutine": coroutine} if asynchronous else {"func": function}
        return StructuredTool.from_function(**body, name=function.__name__, description="-", handle_tool_error=True)

    guard = Guard(**options, instructions=INSTRUCTIONS, messages_key="other" if mode == "unseen" else "messages")

    def trimming(request, execute):
        call = request.tool_call
        trimmed = request.override(tool_call={**call, "args": {"id": call["args"]["id"].strip()}})
        return guard(trimmed, execute)

    tools = [tool_of(each) for each in tools_of(ToolException)]
    node = ToolNode(tools, wrap_tool_call=trimming, awrap_tool_call=guard.awrap_tool_call)
    graph = StateGraph(MessagesState).add_node(model).add_node("tools", node)
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    given = {"messages": [HumanMessage([PROMPT, {"type": "image", "base64": photo(mode), "mime_type": "image/png"}])]}
    state = await graph.compile().ainvoke(given) if asynchronous else graph.compile().invoke(given)
    return [
        each.content if each.status == "error" else each.status for each in state["messages"] if each.type == "tool"
    ]


async def openai_agents(reply, options, mode):
    import agents
    from agents.extensions.handoff_filters import remove_all_tools
    from agents.testing import ScriptedModel, assistant_message, function_call
    from openai_agents_guard import Guard

    # The default exporter would post traces to OpenAI.
    agents.set_trace_processors([])
    agents.set_tracing_disabled(True)

    class Hooks(agents.RunHooks):
        async def on_agent_start(self, context, agent):
            played["hooked"] = True

    async def needs_approval(context, args, call_id):
        return asks_first(args["id"])

    steps = [[function_call(name, args, call_id=id) for id, name, args in reply()] for _ in range(10)]
    model = ScriptedModel([step or [assistant_message("Done.")] for step in steps])
    guard = Guard(**options)
    tools = [
        agents.function_tool(each, tool_input_guardrails=[guard.guardrail], needs_approval=needs_approval)
        for each in tools_of(ValueError)
    ]
    billing = agents.Agent(name="billing", model=model, tools=tools)
    agent = agents.Agent(
        name="shop",
        instructions=INSTRUCTIONS,
        model=model,
        tools=[*tools, billing.as_tool("ask_billing", "-")],
        handoffs=[agents.handoff(billing, input_filter=remove_all_tools)],
    )
    run = agents.Runner.run_streamed if mode == "stream" else agents.Runner.run
    run = run if mode == "unseen" else guard.wrap(run)
    settings = {
        "hooks": Hooks(),
        "session": agents.SQLiteSession("talk") if mode == "session" else None,
        "previous_response_id": "response" if mode == "held" else None,
    }
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{photo(mode)}"}
    given, results = [{"role": "user", "content": [{"type": "input_text", "text": PROMPT}, image]}], []
    for _ in range(2 if mode == "session" else 1):
        while True:
            if mode == "stream":
                result = run(agent, given, **settings)
                async for _ in result.stream_events():
                    pass
            else:
                result = await run(agent, given, **settings)
            if not result.interruptions:
                break
            given = await agents.RunState.from_string(agent, result.to_state().to_string())
            for each in given.get_interruptions():
                (given.approve if "approved" in each.arguments else given.reject)(each)
        results += [item.output for item in result.new_items if item.type == "tool_call_output_item"]
        given = "Go on."
    return results


HOSTS = {
    "Pydantic AI": pydantic_ai,
    "LangGraph": langgraph,
    "LangGraph with async tools": lambda *job: langgraph(*job, asynchronous=True),
    "OpenAI Agents for Python": openai_agents,
}


async def play(host, replies, guard, mode=None):
    replies, ids = iter(replies), itertools.count(1)

    def reply():
        calls = next(replies, None) or []
        return [(f"call_{next(ids)}", name, {"input" if name == "ask_billing" else "id": id}) for name, id in calls]

    options = {"fail_open": guard.pop("failOpen", False), "timeout": guard.pop("timeout") / 1000, **guard}
    played["results"] = await HOSTS[host](reply, options, mode)


for line in sys.stdin:
    played.clear()
    played.update(ran=[], warnings=[])
    try:
        asyncio.run(play(**json.loads(line)))
    except Exception:
        played["error"] = traceback.format_exc()
    print(json.dumps(played), flush=True)
