"""Decodes the recorded requests, removes what describes this machine, and groups the rest by trace."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

REQUESTS = {"traces": ExportTraceServiceRequest, "logs": ExportLogsServiceRequest}

MACHINE_KEYS = ("host.", "os.", "process.")
# A frame is its `File` line and the indented source lines below it, whether or not it is inside JSON.
STACK_FRAMES = (
    re.compile(r'^[ |]*File "[^\n]*\n(?:[ |]{4,}[^\n]*\n)*\n?', re.MULTILINE),
    re.compile(r' +File \\"(?:(?!\\n).)*\\n(?: {4}(?:(?!\\n).)*\\n)*'),
)


def descendants(message: Message) -> Iterator[Message]:
    yield message
    for descriptor, value in message.ListFields():
        if descriptor.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from descendants(child)


def scrub(request: Message, replacements: Iterable[tuple[re.Pattern[str], str]]) -> None:
    rules = [*((frames, "") for frames in STACK_FRAMES), *replacements]

    def clean(text: str) -> str:
        for pattern, replacement in rules:
            text = pattern.sub(replacement, text)
        return text

    for message in descendants(request):
        if isinstance(message, Resource):
            for attribute in [each for each in message.attributes if each.key.startswith(MACHINE_KEYS)]:
                message.attributes.remove(attribute)
        elif isinstance(message, AnyValue) and message.HasField("string_value"):
            message.string_value = clean(message.string_value)
        elif isinstance(message, Status):
            message.message = clean(message.message)


def plain(value: AnyValue) -> object:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [plain(each) for each in value.array_value.values]
        case "kvlist_value":
            return {each.key: plain(each.value) for each in value.kvlist_value.values}
        case kind:
            return getattr(value, kind)


def attribute_lines(attributes: Iterable[KeyValue], indent: str) -> list[str]:
    return [f"{indent}{each.key} = {plain(each.value)}".replace("\n", "\\n") for each in attributes]


@dataclass
class Trace:
    id: str
    spans: list[Span] = field(default_factory=list)
    logs: list[LogRecord] = field(default_factory=list)

    @property
    def start_ns(self) -> int:
        return min(span.start_time_unix_nano for span in self.spans)

    def text(self) -> str:
        """Lists everything that the trace holds, for searching and for reading."""
        lines = []
        for span in sorted(self.spans, key=lambda each: each.start_time_unix_nano):
            status = f"{Status.StatusCode.Name(span.status.code)} {span.status.message!r}"
            lines.append(f"span {span.name} id=x{span.span_id.hex()} parent=x{span.parent_span_id.hex()} {status}")
            lines += attribute_lines(span.attributes, "  ")
            for event in span.events:
                lines += [f"  event {event.name}", *attribute_lines(event.attributes, "    ")]
        for log in self.logs:
            lines.append(f"log {log.event_name} span=x{log.span_id.hex()} {plain(log.body)}")
            lines += attribute_lines(log.attributes, "  ")
        return "\n".join(lines)


def traces_of(requests: Iterable[Message]) -> list[Trace]:
    spans, logs = defaultdict(list), defaultdict(list)
    for request in requests:
        for message in descendants(request):
            if isinstance(message, Span | LogRecord):
                (spans if isinstance(message, Span) else logs)[message.trace_id].append(message)
    return sorted((Trace(id.hex(), each, logs[id]) for id, each in spans.items()), key=lambda trace: trace.start_ns)
