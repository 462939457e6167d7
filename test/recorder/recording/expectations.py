"""Works out each trace's row from the script and from what the server served."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from recording.models import MODELS
from recording.otlp import Trace
from recording.producer import Producer
from recording.scenarios import Json
from recording.server import Call, PlayedTurn

CACHE_COUNTS = ("cache_read_tokens", "cache_write_tokens")


@dataclass
class Share:
    """The part of a turn that one trace holds. `alone` says that the turn has no other trace."""

    trace: Trace
    played: PlayedTurn
    alone: bool
    calls: list[Call] = field(default_factory=list)
    duplicate_of: Trace | None = None


def shortest_around(call: Call, traces: list[Trace]) -> Trace | None:
    around = [
        (span.end_time_unix_nano - span.start_time_unix_nano, trace)
        for trace in traces
        for span in trace.spans
        if span.start_time_unix_nano <= call.time_ns <= span.end_time_unix_nano
    ]
    return min(around, key=lambda each: each[0])[1] if around else None


def is_from_provider_sdk(trace: Trace) -> bool:
    """The Anthropic SDK traces its own calls, in a trace of their own if the instrumentation sets no current span."""
    return all(span.name.startswith("anthropic.messages.") for span in trace.spans)


def shares_of(traces: list[Trace], turns: list[PlayedTurn]) -> Iterator[Share]:
    """Gives a trace to the turn in which it began, and a call to the trace with the shortest span around it."""
    ends = [*(turn.start_ns for turn in turns[1:]), float("inf")]
    for played, end in zip(turns, ends, strict=True):
        begun = [trace for trace in traces if played.start_ns <= trace.start_ns < end]
        own = [trace for trace in begun if not is_from_provider_sdk(trace)] or begun
        duplicates = [trace for trace in begun if trace not in own]
        shares = {trace.id: Share(trace, played, len(own) == 1) for trace in begun}
        for call in played.calls:
            owner = own[0] if len(own) == 1 else shortest_around(call, own)
            if owner:
                shares[owner.id].calls.append(call)
            if duplicate := shortest_around(call, duplicates):
                shares[duplicate.id].calls.append(call)
                shares[duplicate.id].duplicate_of = owner
        yield from shares.values()


def gaps_in(producer: Producer, scenario: str) -> set[str]:
    return {gap.fact for gap in producer.not_recorded if not gap.scenarios or scenario in gap.scenarios}


def content(share: Share) -> Json:
    scenario, turn = share.played.scenario, share.played.turn
    replies = [call.reply for call in share.calls if call.reply]
    calls = [{"name": call.name, "arguments": call.arguments} for reply in replies for call in reply.tool_calls]
    first, last = (any(reply is turn.replies[index] for reply in replies) for index in (0, -1))
    row: Json = {}
    if turn.input is not None and first:
        row["input"] = turn.input
    if last and not turn.interrupted and not scenario.fails:
        answer = turn.replies[-1]
        row |= {"output": answer.text} if answer.data is None else {"output_json": answer.data}
    if replies:
        row |= {"tool_calls": calls, "error": scenario.fails and last, "interrupted": turn.interrupted and last}
        row |= {key: value for key in ("session_id", "user_id") if (value := getattr(scenario, key))}
    if turn.resumed_tool_calls and share.alone:
        row["resumed_tool_calls"] = [asdict(call) for call in turn.resumed_tool_calls]
    return row


def spend(share: Share, gaps: set[str]) -> Json:
    calls = [call for call in share.calls if not (call.failed and "failed_call" in gaps)]
    names = {c.model if c.failed or "response_model" in gaps else MODELS[c.model].response_name for c in calls}
    row: Json = {"llm_calls": len(calls), "models": sorted(names)}
    billed = [(MODELS[call.model], call.usage) for call in calls if call.usage]
    if not billed or len(billed) < sum(not call.failed for call in calls) or "usage" in gaps:
        return row
    totals: dict[str, int] = {}
    for _, usage in billed:
        for key, count in asdict(usage).items():
            if count is not None:
                totals[key] = totals.get(key, 0) + count
    row["usage"] = {key: count for key, count in totals.items() if key not in gaps}
    if not any(key in gaps and key in totals for key in CACHE_COUNTS):
        row["cost_usd"] = round(sum(model.cost(usage) for model, usage in billed), 10)
    return row


def expectation(share: Share, producer: Producer) -> Json:
    scenario = share.played.scenario.name
    if share.duplicate_of:
        return {"trace_id": share.trace.id, "scenario": scenario, "duplicate_of": share.duplicate_of.id}
    gaps = gaps_in(producer, scenario)
    row = {"trace_id": share.trace.id, "scenario": scenario, **content(share), **spend(share, gaps)}
    return {key: value for key, value in row.items() if key not in gaps}
