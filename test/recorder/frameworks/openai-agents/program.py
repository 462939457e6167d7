from contextlib import nullcontext

from agents import (
    Agent,
    ModelSettings,
    RunConfig,
    Runner,
    SQLiteSession,
    function_tool,
    set_default_openai_api,
    set_trace_processors,
    trace,
)
from pydantic import BaseModel

import kit

# This removes the SDK's own exporter, which uploads traces to OpenAI.
set_trace_processors([])

if kit.INSTRUMENTATION == "openinference":
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    OpenAIAgentsInstrumentor().instrument(tracer_provider=kit.export_traces())
elif kit.INSTRUMENTATION == "openllmetry":
    kit.init_traceloop()
else:
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
    from opentelemetry.instrumentation.genai.openai_agents import OpenAIAgentsInstrumentor

    kit.capture_genai_content("SPAN_ONLY")
    kit.export_traces()
    OpenAIAgentsInstrumentor().instrument()
    OpenAIInstrumentor().instrument()
    set_default_openai_api("chat_completions")

MODEL = "gpt-5-mini"


class Ticket(BaseModel):
    order_id: str
    summary: str
    urgent: bool


lookup_order = function_tool(kit.lookup_order)
orders = Agent(name="orders", instructions=kit.SUB_INSTRUCTIONS, model=MODEL, tools=[lookup_order])

OPTIONS = {
    "agents": {"tools": [orders.as_tool("ask_orders_team", "Asks the orders team.")]},
    "handoff": {"handoffs": [orders]},
    # With a base URL of its own, the SDK asks for a chat stream's usage only if told to.
    "streaming": {"tools": [lookup_order], "model_settings": ModelSettings(include_usage=True)},
    "session": {},
    "approval": {"tools": [function_tool(kit.issue_refund, needs_approval=True)]},
    "structured": {"output_type": Ticket},
}


async def play(scenario: kit.Scenario) -> None:
    options = OPTIONS.get(scenario.name, {"tools": [lookup_order]})
    agent = Agent(name="support", instructions=kit.INSTRUCTIONS, model=MODEL, **options)
    session = SQLiteSession(scenario.session_id) if scenario.session_id else None
    metadata = {"user_id": scenario.user_id} if scenario.user_id else None
    config = RunConfig(group_id=scenario.session_id, trace_metadata=metadata)
    result = None
    with kit.identified(scenario):
        for question in scenario.turns():
            if question is None:
                state = result.to_state()
                for interruption in result.interruptions:
                    state.approve(interruption)
                # OpenInference records nothing of a resumed run unless it is given a new trace.
                with trace("Approval") if kit.INSTRUMENTATION == "openinference" else nullcontext():
                    await Runner.run(agent, state)
            elif scenario.name == "streaming":
                async for _ in Runner.run_streamed(agent, question).stream_events():
                    pass
            else:
                result = await Runner.run(agent, question, session=session, run_config=config)


kit.main(play)
