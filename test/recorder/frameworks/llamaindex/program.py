from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.instrumentation.dispatcher import instrument_tags
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent

import kit

if kit.INSTRUMENTATION == "openinference":
    from llama_index.llms.google_genai import GoogleGenAI
    from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

    LlamaIndexInstrumentor().instrument(tracer_provider=kit.export_traces())
    # Given both limits, the client does not ask the provider for them.
    llm = GoogleGenAI(model="gemini-2.5-flash", max_tokens=4096, context_window=1_000_000)
elif kit.INSTRUMENTATION == "openllmetry":
    from llama_index.llms.openai import OpenAI

    kit.init_traceloop()
    llm = OpenAI(model="gpt-5-mini")
else:
    from llama_index.llms.openai import OpenAIResponses
    from llama_index.observability.otel import LlamaIndexOpenTelemetry
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    LlamaIndexOpenTelemetry(
        span_exporter=OTLPSpanExporter(), service_name_or_resource="support-agent"
    ).start_registering()
    llm = OpenAIResponses(model="gpt-5-mini")


async def issue_refund(ctx: Context, order_id: str, amount: float) -> str:
    """Refunds an order."""
    await ctx.wait_for_event(HumanResponseEvent, waiter_id="refund", waiter_event=InputRequiredEvent(prefix="Refund?"))
    return kit.issue_refund(order_id, amount)


def build(scenario: kit.Scenario) -> FunctionAgent | AgentWorkflow:
    shared = {"llm": llm, "streaming": scenario.name == "streaming"}
    support = {"name": "support", "description": "Greets customers.", "system_prompt": kit.INSTRUCTIONS, **shared}
    if scenario.name != "handoff":
        tools = {"session": [], "approval": [issue_refund]}.get(scenario.name, [kit.lookup_order])
        return FunctionAgent(tools=tools, **support)
    orders = FunctionAgent(
        name="orders",
        description="Looks up orders.",
        system_prompt=kit.SUB_INSTRUCTIONS,
        tools=[kit.lookup_order],
        can_handoff_to=[],
        **shared,
    )
    return AgentWorkflow(
        [FunctionAgent(can_handoff_to=["orders"], **support), orders],
        root_agent="support",
        handoff_prompt="Hands over to one of {agent_info}.",
        handoff_output_prompt="Over to {to_agent}: {reason}",
    )


async def play(scenario: kit.Scenario) -> None:
    agent = build(scenario)
    context, memory = Context(agent), None
    ids = {"session_id": scenario.session_id, "user_id": scenario.user_id} if scenario.session_id else {}
    with instrument_tags(ids) if kit.INSTRUMENTATION == "native" else kit.identified(scenario):
        for question in scenario.turns():
            handler = agent.run(user_msg=question, ctx=context)
            if question is None:
                # The agent's memory is left out of a saved context.
                await handler.ctx.store.set("memory", memory)
                handler.ctx.send_event(HumanResponseEvent(response="yes"))
            async for event in handler.stream_events():
                if isinstance(event, InputRequiredEvent) and question is not None:
                    context = Context.from_dict(agent, handler.ctx.to_dict())
                    memory = await handler.ctx.store.get("memory")
                    await handler.cancel_run()
                    break
            else:
                await handler


kit.main(play)
