from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, RunContext, Tool

import kit

if kit.INSTRUMENTATION == "native":
    kit.export_traces()
    Agent.instrument_all()
    MODEL = "anthropic:claude-haiku-4-5"
elif kit.INSTRUMENTATION == "logfire":
    import logfire

    logfire.configure(send_to_logfire=False, console=False)
    logfire.instrument_pydantic_ai()
    MODEL = "google:gemini-2.5-flash"
else:
    from openinference.instrumentation.pydantic_ai import OpenInferenceSpanProcessor
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(OpenInferenceSpanProcessor())
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    Agent.instrument_all()
    MODEL = "openai:gpt-5-mini"


class Ticket(BaseModel):
    order_id: str
    summary: str
    urgent: bool


def lookup_order(order_id: str) -> str:
    """Gives an order's status."""
    try:
        return kit.lookup_order(order_id)
    except ValueError as error:
        raise ModelRetry(str(error)) from error


async def ask_orders_team(context: RunContext[None], request: str) -> str:
    """Asks the orders team."""
    team = Agent(MODEL, name="orders", instructions=kit.SUB_INSTRUCTIONS, tools=[lookup_order])
    return (await team.run(request, usage=context.usage)).output


OPTIONS = {
    "agents": {"tools": [ask_orders_team]},
    "session": {},
    "approval": {"tools": [Tool(kit.issue_refund, requires_approval=True)], "output_type": [str, DeferredToolRequests]},
    "structured": {"output_type": Ticket},
}


async def play(scenario: kit.Scenario) -> None:
    options = OPTIONS.get(scenario.name, {"tools": [lookup_order]})
    agent = Agent(MODEL, name="support", instructions=kit.INSTRUCTIONS, **options)
    result = None
    for question in scenario.turns():
        history = result.all_messages() if result else None
        if question is None:
            approvals = DeferredToolResults(approvals={call.tool_call_id: True for call in result.output.approvals})
            result = await agent.run(message_history=history, deferred_tool_results=approvals)
        elif scenario.name == "streaming":
            async with agent.run_stream(question) as stream:
                async for _ in stream.stream_text():
                    pass
        else:
            result = await agent.run(
                question,
                message_history=history,
                conversation_id=scenario.session_id,
                metadata={"user_id": scenario.user_id} if scenario.user_id else None,
            )


kit.main(play)
