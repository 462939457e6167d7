from langfuse import Langfuse, observe, propagate_attributes
from langfuse.openai import OpenAI
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

import chat_loop
import kit

langfuse = Langfuse(public_key="pk-test", secret_key="sk-test", base_url=kit.URL, span_exporter=OTLPSpanExporter())
client = OpenAI()
MODEL = "gpt-5-mini"

lookup_order = observe(as_type="tool")(kit.lookup_order)


@observe(as_type="agent")
def ask_orders_team(request: str) -> str:
    complete = chat_loop.openai_completer(client, MODEL, stream=False)
    return chat_loop.run(complete, chat_loop.start(kit.SUB_INSTRUCTIONS), request, {"lookup_order": lookup_order})


def play(scenario: kit.Scenario) -> None:
    complete = chat_loop.openai_completer(client, MODEL, stream=scenario.name == "streaming")
    tools = {"ask_orders_team": ask_orders_team} if scenario.name == "agents" else {"lookup_order": lookup_order}
    history = chat_loop.start(kit.INSTRUCTIONS)

    @observe(as_type="agent")
    def support(question: str) -> str:
        return chat_loop.run(complete, history, question, tools)

    for question in scenario.turns():
        with propagate_attributes(session_id=scenario.session_id, user_id=scenario.user_id):
            support(question)


kit.main(play, flush=langfuse.flush)
