"""What the guards share: it asks POST /v1/check, and refuses a call when there is no answer. It needs httpx."""

import asyncio
import json
import logging
import os
from dataclasses import dataclass, field

import httpx

log = logging.getLogger("agent_fsm")
TLS = httpx.create_ssl_context()


class NoAnswer(Exception):
    pass


def unchecked(tool, cause):
    words = f"{tool} could not be checked, so it did not run: {cause}."
    log.warning(words)
    return f"Error: {words}"


@dataclass(kw_only=True)
class Client:
    service: str = field(default_factory=lambda: os.environ.get("OTEL_SERVICE_NAME") or "unknown_service")
    """The `service.name` of the agent's spans."""
    agent: str | None = None
    environment: str | None = None
    model: str | None = None
    url: str = field(default_factory=lambda: os.environ.get("AGENT_FSM_URL") or "http://127.0.0.1:4318", repr=False)
    token: str | None = field(default_factory=lambda: os.environ.get("AGENT_FSM_INGEST_TOKEN"), repr=False)
    timeout: float = 2
    """Seconds for the whole request."""
    fail_open: bool = False
    """Lets a call through, with a warning, when the service gives no valid answer. A refusal still stops it."""

    async def _refusal(self, tool, messages, serialise):
        """The words to give the model in place of the tool's result, or None if the call may go ahead."""
        try:
            decision = await self._ask(messages, serialise)
        except NoAnswer as cause:
            if self.fail_open is not True:
                return unchecked(tool, cause)
            log.warning("%s goes ahead unchecked: %s.", tool, cause)
            return None
        return None if decision["allow"] else str(decision.get("reason") or f"Error: {tool} was refused.")

    async def _ask(self, messages, serialise):
        """A cause never quotes an error of httpx, which can hold the URL's password or the token."""
        names = {"service": self.service, "agent": self.agent, "environment": self.environment, "model": self.model}
        try:
            body = {key: name for key, name in names.items() if name} | {"messages": serialise(messages)}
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
