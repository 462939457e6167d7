"""What the recorded programs share: the tools, the prompts and the loop over the scenarios."""

import asyncio
import inspect
import json
import os
import urllib.request
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from opentelemetry import _logs, context, trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

URL = os.environ["RECORDER_URL"]
INSTRUMENTATION = os.environ["RECORDER_INSTRUMENTATION"]

INSTRUCTIONS = "You help a shop's customers."
SUB_INSTRUCTIONS = "You look up orders."
ORDERS = {"A-100": "shipped on Monday", "A-200": "being packed"}


def lookup_order(order_id: str) -> str:
    """Gives an order's status."""
    if order_id not in ORDERS:
        raise ValueError(f"no order {order_id}")
    return ORDERS[order_id]


def issue_refund(order_id: str, amount: float) -> str:
    """Refunds an order."""
    return f"refunded {amount} on {order_id}"


@dataclass(frozen=True)
class Scenario:
    name: str
    inputs: list[str | None]
    session_id: str | None
    user_id: str | None
    fails: bool

    def turns(self) -> Iterator[str | None]:
        """Yields each user message, or None to approve and resume, and moves the server on to that turn's replies."""
        for index, question in enumerate(self.inputs):
            urllib.request.urlopen(f"{URL}/turn", json.dumps({"name": self.name, "index": index}).encode()).close()
            yield question


def export_traces() -> TracerProvider:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    return provider


def export_logs() -> LoggerProvider:
    provider = LoggerProvider()
    provider.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    _logs.set_logger_provider(provider)
    return provider


def init_traceloop() -> None:
    """Starts OpenLLMetry, which instruments every library that it finds."""
    from traceloop.sdk import Traceloop

    Traceloop.init(app_name="support-agent", api_endpoint=URL, telemetry_enabled=False)


def capture_genai_content(where: str) -> None:
    """Turns on the content of OpenTelemetry's own instrumentations, which leave it out by default."""
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = where


@contextmanager
def identified(scenario: Scenario) -> Iterator[None]:
    """Sets the session and the user in the way that the instrumentation documents, if it has one."""
    ids = {"session_id": scenario.session_id, "user_id": scenario.user_id}
    if scenario.session_id and INSTRUMENTATION == "openinference":
        from openinference.instrumentation import using_attributes

        with using_attributes(**ids):
            yield
    elif scenario.session_id and INSTRUMENTATION == "openllmetry":
        from traceloop.sdk import Traceloop

        # The properties would otherwise stay set for the later scenarios.
        token = context.attach(context.get_current())
        Traceloop.set_association_properties(ids)
        yield
        context.detach(token)
    else:
        yield


def with_ids(play: Callable[[Scenario], None]) -> Callable[[Scenario], None]:
    return lambda scenario: identified(scenario)(play)(scenario)


def main(play: Callable[[Scenario], Awaitable[None] | None], flush: Callable[[], object] = lambda: None) -> None:
    """Plays every scenario. `flush` is for telemetry that the global OpenTelemetry providers do not hold yet."""
    with asyncio.Runner() as runner:
        for fields in json.loads(os.environ["RECORDER_PLAN"]):
            scenario = Scenario(**fields)
            try:
                if inspect.iscoroutine(result := play(scenario)):
                    runner.run(result)
            except Exception:
                if not scenario.fails:
                    raise
            flush()
            for provider in (trace.get_tracer_provider(), _logs.get_logger_provider()):
                if isinstance(provider, TracerProvider | LoggerProvider):
                    provider.force_flush()
