"""What a framework's folder declares in its `producers.py`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from recording.scenarios import Json, Reply, Scenario, ToolCall

Fact = Literal[
    "input",
    "output",
    "output_json",
    "tool_calls",
    "resumed_tool_calls",
    "interrupted",
    "llm_calls",
    "failed_call",
    "models",
    "response_model",
    "usage",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
    "cost_usd",
    "session_id",
    "user_id",
    "error",
]


@dataclass(frozen=True)
class Gap:
    """A fact that the recorded bytes do not hold, in the named scenarios or else in all."""

    fact: Fact
    reason: str
    scenarios: tuple[str, ...] = ()


Render = Callable[[Reply, Json], Reply]


def native(reply: Reply, _request: Json) -> Reply:
    """Sends tool calls as the provider's own, and a structured answer as JSON text."""
    return reply if reply.data is None else Reply(json.dumps(reply.data))


def output_tool(name: str) -> Render:
    """Sends a structured answer as a call of the framework's output tool."""
    return lambda reply, _request: reply if reply.data is None else Reply(tool_calls=(ToolCall(name, reply.data),))


@dataclass(frozen=True)
class Producer:
    instrumentation: str
    about: str
    scenarios: tuple[Scenario, ...]
    not_recorded: tuple[Gap, ...] = ()
    # This turns a scripted reply into the one on the wire, given the request. Expectations use the scripted one.
    render: Render = native
    # This answers a request that the framework makes on its own, or returns None. Such a call counts in the usage.
    aside: Callable[[Json], Reply | None] = lambda _request: None
    # These regular expressions match the framework's built-in prompts, which the recorder replaces.
    built_in_prompts: tuple[str, ...] = ()
