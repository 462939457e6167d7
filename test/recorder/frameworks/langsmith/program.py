import os
from collections.abc import Callable

from anthropic import Anthropic
from langsmith import traceable
from langsmith.run_trees import get_cached_client
from langsmith.wrappers import wrap_anthropic

import kit

os.environ.update(LANGSMITH_TRACING="true", LANGSMITH_TRACING_MODE="otel", LANGSMITH_ENDPOINT=kit.URL)
kit.export_traces()
client = wrap_anthropic(Anthropic())

lookup_order = traceable(run_type="tool")(kit.lookup_order)


def converse(system: str, history: list[dict], tool: Callable[..., str], parameter: str, stream: bool) -> str:
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    tools = [{"name": tool.__name__, "input_schema": schema}]
    request = {"model": "claude-haiku-4-5", "max_tokens": 4096, "system": system, "tools": tools}
    while True:
        if stream:
            with client.messages.stream(**request, messages=list(history)) as events:
                list(events.text_stream)
                message = events.get_final_message()
        else:
            message = client.messages.create(**request, messages=list(history))
        history.append({"role": "assistant", "content": message.content})
        if message.stop_reason != "tool_use":
            return message.content[0].text
        results = []
        for call in (block for block in message.content if block.type == "tool_use"):
            try:
                result = {"content": tool(**call.input)}
            except ValueError as error:
                result = {"content": str(error), "is_error": True}
            results.append({"type": "tool_result", "tool_use_id": call.id, **result})
        history.append({"role": "user", "content": results})


@traceable(run_type="tool")
def ask_orders_team(request: str) -> str:
    return converse(kit.SUB_INSTRUCTIONS, [{"role": "user", "content": request}], lookup_order, "order_id", False)


def play(scenario: kit.Scenario) -> None:
    tool = (ask_orders_team, "request") if scenario.name == "agents" else (lookup_order, "order_id")
    metadata = {"thread_id": scenario.session_id, "user_id": scenario.user_id} if scenario.session_id else {}
    history = []

    @traceable(metadata=metadata)
    def support(question: str) -> str:
        history.append({"role": "user", "content": question})
        return converse(kit.INSTRUCTIONS, history, *tool, stream=scenario.name == "streaming")

    for question in scenario.turns():
        support(question)


kit.main(play, flush=lambda: get_cached_client().flush())
