import os
import uuid
from contextlib import AbstractContextManager

# These keep CrewAI from sending usage data and traces to its makers, and from looking for a newer release.
os.environ["CREWAI_DISABLE_TELEMETRY"] = "true"
os.environ["CREWAI_TRACING_ENABLED"] = "false"
os.environ["CREWAI_DISABLE_VERSION_CHECK"] = "true"

from crewai import Agent, Crew, Task
from crewai.flow import Flow, human_feedback, listen, start
from crewai.flow.async_feedback import HumanFeedbackPending, PendingFeedbackContext
from crewai.tools import BaseTool, tool
from pydantic import BaseModel

import kit

if kit.INSTRUMENTATION == "openinference":
    from openinference.instrumentation.crewai import CrewAIInstrumentor
    from openinference.instrumentation.openai import OpenAIInstrumentor

    provider = kit.export_traces()
    CrewAIInstrumentor().instrument(tracer_provider=provider)
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    MODEL = "openai/gpt-4.1-mini"
elif kit.INSTRUMENTATION == "openllmetry":
    kit.init_traceloop()
    MODEL = "openai/gpt-4.1-mini"
else:
    from crewai.telemetry.tracing import telemetry_session
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    MODEL = "openai/gpt-5-mini"


class Ticket(BaseModel):
    order_id: str
    summary: str
    urgent: bool


lookup_order = tool("lookup_order")(kit.lookup_order)


def crew(
    tools: list[BaseTool], *, delegates: bool = False, stream: bool = False, schema: type[BaseModel] | None = None
) -> Crew:
    agents = [
        Agent(
            role="support",
            goal="Answer.",
            backstory=kit.INSTRUCTIONS,
            llm=MODEL,
            tools=tools,
            allow_delegation=delegates,
            max_retry_limit=0,
        )
    ]
    if delegates:
        agents.append(
            Agent(role="orders", goal="Find.", backstory=kit.SUB_INSTRUCTIONS, llm=MODEL, tools=[lookup_order])
        )
    task = Task(description="{question}", expected_output="A short reply.", agent=agents[0], output_pydantic=schema)
    return Crew(agents=agents, tasks=[task], stream=stream)


class AskLater:
    def request_feedback(self, context: PendingFeedbackContext, flow: Flow) -> str:
        raise HumanFeedbackPending(context=context)


class Refund(Flow):
    @start()
    @human_feedback(message="Approve this refund?", provider=AskLater())
    def propose(self) -> str:
        return crew([]).kickoff({"question": self.state["question"]}).raw

    @listen(propose)
    def pay(self) -> str:
        return crew([tool("issue_refund")(kit.issue_refund)]).kickoff({"question": self.state["question"]}).raw


def traced(scenario: kit.Scenario) -> AbstractContextManager[object]:
    if kit.INSTRUMENTATION != "native":
        return kit.identified(scenario)
    return telemetry_session(
        str(uuid.uuid4()),
        "support-agent",
        [OTLPSpanExporter()],
        principal={"type": "user", "id": scenario.user_id} if scenario.user_id else None,
        attributes={"gen_ai.conversation.id": scenario.session_id} if scenario.session_id else None,
    )


def play(scenario: kit.Scenario) -> None:
    pending = None
    for question in scenario.turns():
        inputs = {"question": question}
        with traced(scenario):
            if question is None:
                Refund.from_pending(pending.context.flow_id).resume("Approved.")
            elif scenario.name == "approval":
                pending = Refund().kickoff(inputs)
            elif scenario.name == "streaming":
                list(crew([lookup_order], stream=True).kickoff(inputs))
            elif scenario.name == "agents":
                crew([], delegates=True).kickoff(inputs)
            elif scenario.name == "structured":
                crew([], schema=Ticket).kickoff(inputs)
            else:
                crew([] if scenario.name == "session" else [lookup_order]).kickoff(inputs)


kit.main(play)
