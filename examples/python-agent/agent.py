"""A support agent traced by hand with the OpenTelemetry SDK, in the GenAI conventions."""

import json
import os
import sys
from urllib.request import Request, urlopen

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind

from scripted_model import start_scripted_model

MODEL = "gpt-4o-mini"
MAX_STEPS = 5
ORDERS = {"A-100": "shipped on Monday", "A-101": "paid with card 4111 1111 1111 1111"}
LOOKUP_ORDER = {
    "name": "lookup_order",
    "description": "Gives the status of an order.",
    "parameters": {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]},
}

API_KEY = os.environ.get("OPENAI_API_KEY")
BASE_URL = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") if API_KEY else start_scripted_model()

# Sends to OTEL_EXPORTER_OTLP_ENDPOINT, else to http://localhost:4318. The last batch is sent at exit.
provider = TracerProvider(resource=Resource.create({"service.name": "support-agent"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("support-agent")


def parts_of(message):
    if message["role"] == "tool":
        return [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}]
    text = [{"type": "text", "content": message["content"]}] if message.get("content") else []
    calls = message.get("tool_calls") or []
    return text + [{"type": "tool_call", "id": call["id"], **call["function"]} for call in calls]


def as_attribute(messages, **fields):
    """Encodes OpenAI's messages as the JSON that the GenAI conventions specify."""
    return json.dumps([{"role": each["role"], "parts": parts_of(each), **fields} for each in messages])


def chat(messages):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": MODEL,
        "gen_ai.input.messages": as_attribute(messages),
    }
    with tracer.start_as_current_span(f"chat {MODEL}", kind=SpanKind.CLIENT, attributes=attributes) as span:
        body = {"model": MODEL, "messages": messages, "tools": [{"type": "function", "function": LOOKUP_ORDER}]}
        headers = {"Authorization": f"Bearer {API_KEY or 'unused'}", "Content-Type": "application/json"}
        request = Request(f"{BASE_URL}/chat/completions", json.dumps(body).encode(), headers)
        with urlopen(request, timeout=60) as response:
            reply = json.load(response)
        choice = reply["choices"][0]
        span.set_attributes(
            {
                "gen_ai.response.model": reply["model"],
                "gen_ai.output.messages": as_attribute([choice["message"]], finish_reason=choice["finish_reason"]),
                "gen_ai.usage.input_tokens": reply["usage"]["prompt_tokens"],
                "gen_ai.usage.output_tokens": reply["usage"]["completion_tokens"],
            }
        )
        return choice["message"]


def lookup_order(call):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "lookup_order",
        "gen_ai.tool.call.id": call["id"],
        "gen_ai.tool.call.arguments": call["function"]["arguments"],
    }
    with tracer.start_as_current_span("execute_tool lookup_order", attributes=attributes) as span:
        result = ORDERS.get(json.loads(call["function"]["arguments"])["order_id"], "not found")
        span.set_attribute("gen_ai.tool.call.result", result)
        return {"role": "tool", "tool_call_id": call["id"], "content": result}


def answer(question):
    messages = [
        {"role": "system", "content": "You answer questions about orders."},
        {"role": "user", "content": question},
    ]
    attributes = {"gen_ai.operation.name": "invoke_agent"}
    # One span around the turn makes its model and tool calls one trace, and so one row.
    with tracer.start_as_current_span("invoke_agent support-agent", attributes=attributes):
        for _ in range(MAX_STEPS):
            message = chat(messages)
            if not message.get("tool_calls"):
                return message["content"]
            messages += [message, *map(lookup_order, message["tool_calls"])]
        raise RuntimeError(f"No answer after {MAX_STEPS} steps")


if __name__ == "__main__":
    notice = f"Calling {BASE_URL}." if API_KEY else "OPENAI_API_KEY is not set, so the model is scripted."
    print(notice, file=sys.stderr)
    for question in sys.argv[1:] or ["Where is order A-100?", "How did I pay for A-101?"]:
        print(f"> {question}\n{answer(question)}")
