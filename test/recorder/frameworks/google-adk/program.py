from typing import Any

from google.adk.agents import Agent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, BaseTool, FunctionTool, ToolContext
from google.genai import types
from pydantic import BaseModel

import kit

provider = kit.export_traces()
if kit.INSTRUMENTATION == "openinference":
    from openinference.instrumentation.google_adk import GoogleADKInstrumentor

    GoogleADKInstrumentor().instrument(tracer_provider=provider)
elif kit.INSTRUMENTATION == "native-logs":
    kit.capture_genai_content("EVENT_ONLY")
    kit.export_logs()
else:
    kit.capture_genai_content("SPAN_ONLY")

MODEL = "gemini-2.5-flash"


class Ticket(BaseModel):
    order_id: str
    summary: str
    urgent: bool


def report_tool_error(
    tool: BaseTool, args: dict[str, Any], tool_context: ToolContext, error: Exception
) -> dict[str, str]:
    return {"error": str(error)}


def orders_team() -> Agent:
    return Agent(
        name="orders",
        model=MODEL,
        description="Knows orders.",
        instruction=kit.SUB_INSTRUCTIONS,
        tools=[kit.lookup_order],
    )


OPTIONS = {
    "agents": {"tools": [AgentTool(orders_team())]},
    "handoff": {"sub_agents": [orders_team()]},
    "tool_error": {"tools": [kit.lookup_order], "on_tool_error_callback": report_tool_error},
    "session": {},
    "approval": {"tools": [FunctionTool(kit.issue_refund, require_confirmation=True)]},
    "structured": {"output_schema": Ticket},
}


async def play(scenario: kit.Scenario) -> None:
    options = OPTIONS.get(scenario.name, {"tools": [kit.lookup_order]})
    runner = InMemoryRunner(
        Agent(name="support", model=MODEL, instruction=kit.INSTRUCTIONS, **options), app_name="shop"
    )
    session = await runner.session_service.create_session(
        app_name="shop", user_id=scenario.user_id or "guest", session_id=scenario.session_id
    )
    config = RunConfig(streaming_mode=StreamingMode.SSE if scenario.name == "streaming" else StreamingMode.NONE)
    calls: list[types.FunctionCall] = []
    for question in scenario.turns():
        if question is None:
            asked = next(call for call in calls if call.name == "adk_request_confirmation")
            approval = types.FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": True})
            part = types.Part(function_response=approval)
        else:
            part = types.Part(text=question)
        message = types.Content(role="user", parts=[part])
        async for event in runner.run_async(
            user_id=session.user_id, session_id=session.id, new_message=message, run_config=config
        ):
            calls += event.get_function_calls()


kit.main(play)
