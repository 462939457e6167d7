from contextlib import nullcontext

from openinference.instrumentation import using_attributes
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import EMPTY_PROMPT_TEMPLATES, CodeAgent, LogLevel, MultiStepAgent, OpenAIModel, ToolCallingAgent, tool

import kit

SmolagentsInstrumentor().instrument(tracer_provider=kit.export_traces())
WRITES_CODE = kit.INSTRUMENTATION == "openinference-code"


@tool
def lookup_order(order_id: str) -> str:
    """Gives an order's status.

    Args:
        order_id: The order's id.
    """
    return kit.lookup_order(order_id)


def build(instructions: str, **options: object) -> MultiStepAgent:
    prompts = {
        **EMPTY_PROMPT_TEMPLATES,
        "system_prompt": instructions,
        "managed_agent": {"task": "{{task}}", "report": "{{final_answer}}"},
    }
    kind, model = (CodeAgent, "gpt-5-mini") if WRITES_CODE else (ToolCallingAgent, "gpt-4.1-mini")
    return kind(model=OpenAIModel(model), prompt_templates=prompts, verbosity_level=LogLevel.OFF, **options)


def play(scenario: kit.Scenario) -> None:
    streams = scenario.name == "streaming"
    if scenario.name == "agents":
        team = build(kit.SUB_INSTRUCTIONS, tools=[lookup_order], name="orders", description="Knows orders.")
        agent = build(kit.INSTRUCTIONS, tools=[], managed_agents=[team])
    else:
        agent = build(kit.INSTRUCTIONS, tools=[lookup_order], stream_outputs=streams)
    for question in scenario.turns():
        with (
            using_attributes(session_id=scenario.session_id, user_id=scenario.user_id)
            if scenario.session_id
            else nullcontext()
        ):
            if streams:
                list(agent.run(question, stream=True))
            else:
                agent.run(question, reset=False)


kit.main(play)
