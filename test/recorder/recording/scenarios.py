"""What the user says and what the model replies in each scenario."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Json
    result: str | None = None


@dataclass(frozen=True)
class Reply:
    """One model reply. `data` is a structured answer, and `error` is the message of an HTTP 400."""

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    data: Json | None = None
    error: str | None = None


@dataclass(frozen=True)
class Turn:
    """One run of the agent. A turn without an input resumes the one before it."""

    input: str | None
    replies: tuple[Reply, ...]
    interrupted: bool = False
    resumed_tool_calls: tuple[ToolCall, ...] = ()


@dataclass(frozen=True)
class Scenario:
    name: str
    turns: tuple[Turn, ...]
    session_id: str | None = None
    user_id: str | None = None
    fails: bool = field(default=False, kw_only=True)


def lookup(order_id: str) -> ToolCall:
    return ToolCall("lookup_order", {"order_id": order_id})


def ask(*calls: ToolCall, text: str = "") -> Reply:
    return Reply(text, calls)


def single(name: str, question: str, *replies: Reply, fails: bool = False) -> Scenario:
    return Scenario(name, (Turn(question, replies),), fails=fails)


TOOLS = single(
    "tools",
    "Where are orders A-100 and A-200?",
    ask(lookup("A-100"), lookup("A-200"), text="Let me check both."),
    Reply("A-100 left on Monday, and A-200 is still being packed."),
)

STREAMING = single(
    "streaming",
    "Has order A-100 left yet?",
    ask(lookup("A-100")),
    Reply("Yes, it left our warehouse on Monday."),
)

PROVIDER_ERROR = single(
    "provider_error",
    "What happened to order A-200?",
    ask(lookup("A-200")),
    Reply(error="The request was rejected by the provider."),
    fails=True,
)

TOOL_ERROR = single(
    "tool_error",
    "Can you find order Z-999?",
    ask(lookup("Z-999")),
    Reply("Sorry, I could not find that order."),
)

SESSION = Scenario(
    "session",
    (
        Turn("Hello, my name is Ines.", (Reply("Hello Ines, how can I help?"),)),
        Turn("Do you remember my name?", (Reply("Of course, you are Ines."),)),
    ),
    session_id="session-42",
    user_id="user-7",
)

REFUND = ToolCall("issue_refund", {"order_id": "A-100", "amount": 19.5}, result="refunded 19.5 on A-100")

APPROVAL = Scenario(
    "approval",
    (
        Turn("Please refund 19.50 on order A-100.", (ask(REFUND),), interrupted=True),
        Turn(None, (Reply("Your refund is on its way."),), resumed_tool_calls=(REFUND,)),
    ),
)

STRUCTURED = single(
    "structured",
    "File a ticket for my late order A-200.",
    Reply(data={"order_id": "A-200", "summary": "The parcel is overdue", "urgent": True}),
)

SUB_TASK = "Find the status of A-200."


def delegation(tool: str, arguments: Json) -> Scenario:
    """The first agent calls a second one as a tool, which should be given `SUB_TASK`, and then answers itself."""
    return single(
        "agents",
        "Ask the orders team about A-200.",
        ask(ToolCall(tool, arguments)),
        ask(lookup("A-200")),
        Reply("Status of A-200: packing."),
        Reply("The orders team is still packing it."),
    )


def handoff(tool: str, arguments: Json) -> Scenario:
    """The first agent hands the conversation to a second one, which answers."""
    return single(
        "handoff",
        "I need the orders team for A-100.",
        ask(ToolCall(tool, arguments)),
        ask(lookup("A-100")),
        Reply("Orders team here: it left on Monday."),
    )


COMMON = (TOOLS, STREAMING, PROVIDER_ERROR, TOOL_ERROR, SESSION)
