"""Searches the recorded bytes for each served fact, to keep the `not_recorded` lists true."""

import re
from collections.abc import Iterator

from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from recording.expectations import Share, content, gaps_in
from recording.models import MODELS
from recording.producer import Producer


def shows_failure(span: Span) -> bool:
    return span.status.code == Status.STATUS_CODE_ERROR or any(event.name == "exception" for event in span.events)


def evidence(share: Share, gaps: set[str]) -> dict[str, bool]:
    """Says whether the trace holds each fact that applies to it and that a search can find."""
    text, row = share.trace.text(), content(share)

    def has_count(*forms: int) -> bool:
        return any(re.search(rf"(?<![\w.-]){form}(?![\w-])", text) for form in forms)

    found = {key: row[key] in text for key in ("input", "output", "session_id", "user_id") if key in row}
    if "output_json" in row:
        found["output_json"] = all(value in text for value in row["output_json"].values() if isinstance(value, str))
    if row.get("tool_calls"):
        found["tool_calls"] = all(call["name"] in text for call in row["tool_calls"])
    if "resumed_tool_calls" in row:
        found["resumed_tool_calls"] = all(call["result"] in text for call in row["resumed_tool_calls"])
    if row.get("error"):
        found["error"] = any(map(shows_failure, share.trace.spans))
    if "failed_call" not in gaps and (failed := [call.model for call in share.calls if call.failed]):
        found["models"] = all(re.search(rf"{re.escape(model)}(?!-)", text) for model in failed)
    if answered := [call for call in share.calls if not call.failed]:
        found["response_model"] = all(MODELS[call.model].response_name in text for call in answered)
    if any(call.usage is None for call in answered):
        found["usage"] = False
    elif usages := [call.usage for call in answered if call.usage]:
        found["usage"] = all(
            has_count(each.input_tokens, each.uncached_tokens)
            and has_count(each.output_tokens, each.visible_tokens, each.input_tokens + each.output_tokens)
            for each in usages
        )
        for key in ("cache_read_tokens", "cache_write_tokens", "reasoning_tokens"):
            if found["usage"] and (counts := [getattr(each, key) for each in usages if getattr(each, key)]):
                found[key] = all(map(has_count, counts)) or has_count(sum(counts))
    return found


def doubts(shares: list[Share], producer: Producer) -> Iterator[str]:
    missing: dict[str, list[str]] = {}
    present: dict[str, list[str]] = {}
    for share in (each for each in shares if not each.duplicate_of):
        scenario = share.played.scenario.name
        gaps = gaps_in(producer, scenario)
        for fact, found in evidence(share, gaps).items():
            if found == (fact in gaps):
                (present if found else missing).setdefault(fact, []).append(scenario)
    for fact, scenarios in missing.items():
        yield f"{fact} is expected but was not found in: {', '.join(scenarios)}"
    for fact, scenarios in present.items():
        yield f"{fact} is declared as not recorded but may be in: {', '.join(scenarios)}"
