import os

from pydantic import BaseModel
from strands import Agent, tool
from strands.hooks import BeforeToolCallEvent, HookProvider, HookRegistry
from strands.models import Model
from strands.multiagent import Swarm
from strands.telemetry import StrandsTelemetry

import kit

if kit.INSTRUMENTATION == "native-latest":
    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
telemetry = StrandsTelemetry()
if kit.INSTRUMENTATION == "openinference":
    from openinference.instrumentation.strands_agents import StrandsAgentsToOpenInferenceProcessor

    telemetry.tracer_provider.add_span_processor(StrandsAgentsToOpenInferenceProcessor())
telemetry.setup_otlp_exporter()


def model() -> Model:
    if kit.INSTRUMENTATION == "native":
        from strands.models.anthropic import AnthropicModel

        return AnthropicModel(model_id="claude-haiku-4-5", max_tokens=1024)
    if kit.INSTRUMENTATION == "native-latest":
        from strands.models.gemini import GeminiModel

        return GeminiModel(model_id="gemini-2.5-flash")
    from strands.models.openai import OpenAIModel

    return OpenAIModel(model_id="gpt-4.1-mini")


class Ticket(BaseModel):
    order_id: str
    summary: str
    urgent: bool


class AskFirst(HookProvider):
    def register_hooks(self, registry: HookRegistry, **kwargs: object) -> None:
        registry.add_callback(BeforeToolCallEvent, self.approve)

    def approve(self, event: BeforeToolCallEvent) -> None:
        if event.interrupt("approval", reason=event.tool_use["input"]) != "yes":
            event.cancel_tool = "The refund was not approved."


lookup_order = tool(kit.lookup_order)


def orders_team() -> Agent:
    return Agent(
        model(), name="orders", system_prompt=kit.SUB_INSTRUCTIONS, tools=[lookup_order], callback_handler=None
    )


@tool
def ask_orders_team(request: str) -> str:
    """Asks the orders team."""
    return str(orders_team()(request))


OPTIONS = {
    "agents": {"tools": [ask_orders_team]},
    "handoff": {},
    "session": {},
    "approval": {"tools": [tool(kit.issue_refund)], "hooks": [AskFirst()]},
    "structured": {"structured_output_model": Ticket},
}


async def play(scenario: kit.Scenario) -> None:
    options = OPTIONS.get(scenario.name, {"tools": [lookup_order]})
    if scenario.session_id:
        options = {**options, "trace_attributes": {"session.id": scenario.session_id, "user.id": scenario.user_id}}
    agent = Agent(model(), name="support", system_prompt=kit.INSTRUCTIONS, callback_handler=None, **options)
    result = None
    for question in scenario.turns():
        if question is None:
            await agent.invoke_async(
                [{"interruptResponse": {"interruptId": each.id, "response": "yes"}} for each in result.interrupts]
            )
        elif scenario.name == "streaming":
            async for _ in agent.stream_async(question):
                pass
        elif scenario.name == "handoff":
            await Swarm([agent, orders_team()]).invoke_async(question)
        else:
            result = await agent.invoke_async(question)


kit.main(play)
