import os

os.environ["AGNO_TELEMETRY"] = "false"

from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.team import Team
from agno.tools import tool
from pydantic import BaseModel

import kit

if kit.INSTRUMENTATION == "openinference":
    from openinference.instrumentation.agno import AgnoInstrumentor

    AgnoInstrumentor().instrument(tracer_provider=kit.export_traces())
    MODEL = "anthropic:claude-haiku-4-5"
else:
    kit.init_traceloop()
    MODEL = "openai:gpt-5-mini"


class Ticket(BaseModel):
    order_id: str
    summary: str
    urgent: bool


OPTIONS = {
    "session": {"db": InMemoryDb(), "add_history_to_context": True},
    "approval": {"db": InMemoryDb(), "tools": [tool(requires_confirmation=True)(kit.issue_refund)]},
    "structured": {"output_schema": Ticket},
}


def build(scenario: str) -> Agent | Team:
    if scenario == "agents":
        member = Agent(
            id="orders", name="orders", model=MODEL, instructions=kit.SUB_INSTRUCTIONS, tools=[kit.lookup_order]
        )
        return Team(name="support", model=MODEL, members=[member], system_message=kit.INSTRUCTIONS)
    options = OPTIONS.get(scenario, {"tools": [kit.lookup_order]})
    return Agent(name="support", model=MODEL, instructions=kit.INSTRUCTIONS, **options)


def play(scenario: kit.Scenario) -> None:
    agent = build(scenario.name)
    run = None
    for question in scenario.turns():
        if question is None:
            for requirement in run.active_requirements:
                requirement.confirm()
            agent.continue_run(run_id=run.run_id, session_id=run.session_id, requirements=run.requirements)
        elif scenario.name == "streaming":
            list(agent.run(question, stream=True))
        else:
            run = agent.run(question, session_id=scenario.session_id, user_id=scenario.user_id)


# OpenInference takes the session and the user from the run itself.
kit.main(play if kit.INSTRUMENTATION == "openinference" else kit.with_ids(play))
