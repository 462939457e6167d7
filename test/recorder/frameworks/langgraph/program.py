import os

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain.chat_models import init_chat_model
from langchain.messages import ToolMessage
from langchain.tools import tool
from langchain_core.tracers.langchain import wait_for_all_tracers
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

import kit

if kit.INSTRUMENTATION == "openinference":
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=kit.export_traces())
    MODEL = "anthropic:claude-haiku-4-5"
elif kit.INSTRUMENTATION == "openllmetry":
    kit.init_traceloop()
    # With a base URL of its own, the client asks for a stream's usage only if told to.
    MODEL = init_chat_model("openai:gpt-5-mini", stream_usage=True)
elif kit.INSTRUMENTATION == "langsmith":
    os.environ.update(LANGSMITH_TRACING="true", LANGSMITH_TRACING_MODE="otel", LANGSMITH_ENDPOINT=kit.URL)
    kit.export_traces()
    MODEL = "google_genai:gemini-2.5-flash"
else:
    from opentelemetry.instrumentation.genai.langchain import LangChainInstrumentor

    kit.capture_genai_content("SPAN_ONLY")
    LangChainInstrumentor().instrument(tracer_provider=kit.export_traces())
    MODEL = init_chat_model("openai:gpt-5-mini", use_responses_api=True)


class Ticket(BaseModel):
    order_id: str
    summary: str
    urgent: bool


@tool
def ask_orders_team(request: str) -> str:
    """Asks the orders team."""
    team = create_agent(MODEL, [kit.lookup_order], system_prompt=kit.SUB_INSTRUCTIONS, name="orders")
    return team.invoke({"messages": [{"role": "user", "content": request}]})["messages"][-1].text


@wrap_tool_call
def report_tool_errors(request, handler):
    try:
        return handler(request)
    except ValueError as error:
        return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")


OPTIONS = {
    "agents": {"tools": [ask_orders_team]},
    "tool_error": {"tools": [kit.lookup_order], "middleware": [report_tool_errors]},
    "session": {"checkpointer": InMemorySaver()},
    "approval": {
        "tools": [kit.issue_refund],
        "middleware": [HumanInTheLoopMiddleware({"issue_refund": True})],
        "checkpointer": InMemorySaver(),
    },
    "structured": {"response_format": ToolStrategy(Ticket)},
}


def play(scenario: kit.Scenario) -> None:
    options = OPTIONS.get(scenario.name, {"tools": [kit.lookup_order]})
    agent = create_agent(MODEL, system_prompt=kit.INSTRUCTIONS, name="support", **options)
    config = {}
    if "checkpointer" in options:
        config["configurable"] = {"thread_id": scenario.session_id or "thread-1"}
    if scenario.user_id:
        config["metadata"] = {"user_id": scenario.user_id}
    for question in scenario.turns():
        if question is None:
            agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
        elif scenario.name == "streaming":
            list(agent.stream({"messages": [{"role": "user", "content": question}]}, config, stream_mode="messages"))
        else:
            agent.invoke({"messages": [{"role": "user", "content": question}]}, config)


kit.main(kit.with_ids(play), flush=wait_for_all_tracers)
