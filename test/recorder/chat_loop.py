"""The tool loop that an application writes for itself around a chat completions client."""

import json
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]
Complete = Callable[[list[Message], list[Message]], Message]


def schema(name: str, parameter: str) -> Message:
    parameters = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


SCHEMAS = {
    "lookup_order": schema("lookup_order", "order_id"),
    "ask_orders_team": schema("ask_orders_team", "request"),
}


def start(instructions: str) -> list[Message]:
    return [{"role": "system", "content": instructions}]


def run(complete: Complete, history: list[Message], question: str, tools: dict[str, Callable[..., str]]) -> str:
    history.append({"role": "user", "content": question})
    while True:
        message = complete(list(history), [SCHEMAS[name] for name in tools])
        history.append(message)
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            try:
                result = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            except ValueError as error:
                result = str(error)
            history.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def openai_completer(client: Any, model: str, stream: bool) -> Complete:
    def complete(messages: list[Message], tools: list[Message]) -> Message:
        request = {"model": model, "messages": messages, "tools": tools}
        if not stream:
            return client.chat.completions.create(**request).choices[0].message.model_dump(exclude_none=True)
        text, calls = "", {}
        for chunk in client.chat.completions.create(**request, stream=True, stream_options={"include_usage": True}):
            for choice in chunk.choices:
                text += choice.delta.content or ""
                for part in choice.delta.tool_calls or []:
                    function = {"name": part.function.name, "arguments": ""}
                    call = calls.setdefault(part.index, {"id": part.id, "type": "function", "function": function})
                    call["function"]["arguments"] += part.function.arguments or ""
        return {"role": "assistant", "content": text or None, **({"tool_calls": [*calls.values()]} if calls else {})}

    return complete
