"""Stands in for your model and your tools. The scripted model refunds the same order twice, unless it is stopped."""

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel


def get_order(order_id: str) -> dict:
    """Look up an order."""
    return {"order_id": order_id, "total": 900}


def issue_refund(order_id: str, amount: float) -> dict:
    """Refund an order."""
    return {"refunded": True}


def reply(messages, _info):
    if "was not run" in str(messages[-1].parts[0].content):
        return ModelResponse([TextPart("A colleague has to approve this refund.")])
    refund = ToolCallPart("issue_refund", {"order_id": "1041", "amount": 900})
    script = [ToolCallPart("get_order", {"order_id": "1041"}), refund, refund, TextPart("I have refunded your order.")]
    return ModelResponse([script[len(messages) // 2]])


model = FunctionModel(reply)
tools = [get_order, issue_refund]
