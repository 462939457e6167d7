import os
from typing import Any

# Haystack reads both variables when it is imported.
os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "false"
os.environ["HAYSTACK_CONTENT_TRACING_ENABLED"] = "true"

from haystack import Document, Pipeline, tracing
from haystack.components.agents import Agent
from haystack.components.builders import ChatPromptBuilder
from haystack.components.generators.chat import OpenAIChatGenerator, OpenAIResponsesChatGenerator
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
from haystack.dataclasses import ChatMessage
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack.hooks.human_in_the_loop import (
    AlwaysAskPolicy,
    BlockingConfirmationStrategy,
    ConfirmationHook,
    ConfirmationUIResult,
)
from haystack.tools import AgentTool, tool
from pydantic import BaseModel

import kit

if kit.INSTRUMENTATION == "openinference":
    from openinference.instrumentation.haystack import HaystackInstrumentor

    HaystackInstrumentor().instrument(tracer_provider=kit.export_traces())
elif kit.INSTRUMENTATION == "openllmetry":
    from traceloop.sdk.decorators import workflow

    kit.init_traceloop()
else:
    from haystack_integrations.tracing.opentelemetry import OpenTelemetryTracer

    tracing.enable_tracing(OpenTelemetryTracer(kit.export_traces().get_tracer("haystack")))


class Ticket(BaseModel):
    order_id: str
    summary: str
    urgent: bool


class Approver:
    def get_user_confirmation(
        self, tool_name: str, tool_description: str, tool_params: dict[str, Any]
    ) -> ConfirmationUIResult:
        return ConfirmationUIResult("confirm")


def generator(schema: type[BaseModel] | None = None) -> OpenAIChatGenerator | OpenAIResponsesChatGenerator:
    if kit.INSTRUMENTATION == "native":
        return OpenAIResponsesChatGenerator(model="gpt-5-mini", generation_kwargs=schema and {"text_format": schema})
    return OpenAIChatGenerator(model="gpt-4.1-mini", generation_kwargs=schema and {"response_format": schema})


def build(scenario: str) -> Agent:
    options: dict[str, Any] = {"tools": [tool(kit.lookup_order)]}
    if scenario == "agents":
        team = Agent(chat_generator=generator(), system_prompt=kit.SUB_INSTRUCTIONS, **options)
        options = {"tools": [AgentTool(team, name="orders", description="Asks the orders team.")]}
    elif scenario == "streaming":
        options["streaming_callback"] = lambda chunk: None
    elif scenario == "confirmation":
        strategy = BlockingConfirmationStrategy(confirmation_policy=AlwaysAskPolicy(), confirmation_ui=Approver())
        hook = ConfirmationHook(confirmation_strategies={"issue_refund": strategy})
        options = {"tools": [tool(kit.issue_refund)], "hooks": {"before_tool": [hook]}}
    elif scenario in ("session", "structured"):
        options = {}
    schema = Ticket if scenario == "structured" else None
    return Agent(chat_generator=generator(schema), system_prompt=kit.INSTRUCTIONS, **options)


def answer_from_documents(question: str) -> str | None:
    store = InMemoryDocumentStore()
    store.write_documents([Document(content="Returns are free for 30 days."), Document(content="We ship on weekdays.")])
    template = "Use these notes:\n{% for each in documents %}{{ each.content }}\n{% endfor %}Question: {{ query }}"
    pipeline = Pipeline()
    pipeline.add_component("retriever", InMemoryBM25Retriever(store, top_k=1))
    pipeline.add_component("prompt", ChatPromptBuilder([ChatMessage.from_user(template)], required_variables="*"))
    pipeline.add_component("llm", generator())
    pipeline.connect("retriever.documents", "prompt.documents")
    pipeline.connect("prompt.prompt", "llm.messages")
    return pipeline.run({"retriever": {"query": question}, "prompt": {"query": question}})["llm"]["replies"][0].text


def play(scenario: kit.Scenario) -> None:
    agent = build(scenario.name)
    history: list[ChatMessage] = []

    def answer(question: str) -> str | None:
        if scenario.name == "rag":
            return answer_from_documents(question)
        result = agent.run(messages=[*history, ChatMessage.from_user(question)])
        history[:] = [message for message in result["messages"] if not message.is_from("system")]
        return result["last_message"].text

    # OpenLLMetry does not instrument Haystack 3 itself, so only its decorator makes a run one trace.
    run = workflow(name="support")(answer) if kit.INSTRUMENTATION == "openllmetry" else answer
    for question in scenario.turns():
        with kit.identified(scenario):
            run(question)


kit.main(play)
