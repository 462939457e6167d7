# /// script
# requires-python = ">=3.11"
# dependencies = ["opentelemetry-proto==1.46.2"]
# ///
"""Records Python frameworks against a scripted model server, into test/fixtures/captures."""

import argparse
import json
import re
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from recording.audit import doubts
from recording.expectations import Share, expectation, shares_of
from recording.otlp import REQUESTS, scrub, traces_of
from recording.programs import CACHE, RECORDER, Program, find_programs
from recording.server import Server

CAPTURES = RECORDER.parent / "fixtures/captures"


def replacements(program: Program) -> list[tuple[re.Pattern[str], str]]:
    python = (program.venv / "bin/python").resolve().parent.parent
    paths = {program.venv: "/venv", CACHE: "/cache", RECORDER: "/app", python: "/python", Path.home(): "/home"}
    return [
        *((re.compile(rf"{re.escape(str(path))}\b"), neutral) for path, neutral in paths.items()),
        (re.compile(rf"\b{re.escape(socket.gethostname())}\b"), "localhost"),
        *((re.compile(prompt, re.DOTALL), "[built-in prompt]") for prompt in program.producer.built_in_prompts),
    ]


def departures(server: Server, shares: list[Share]) -> Iterator[str]:
    """Lists the ways in which the run left its script. Its expectations would then be false."""
    yield from dict.fromkeys(server.problems)
    if len(server.turns) != sum(len(scenario.turns) for scenario in server.producer.scenarios):
        yield "the program did not play every turn"
    for played in server.turns:
        name = played.scenario.name
        if played.unserved:
            yield f"{name}: {len(played.unserved)} scripted replies were never asked for"
        if name == "streaming" and not any(call.streamed for call in played.calls):
            yield f"{name}: no call was streamed"
        if not any(share.played is played for share in shares):
            yield f"{name}: a turn left no trace"


def record(program: Program) -> bool:
    producer = program.producer
    program.install()
    with Server(producer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            result = program.run(server.url)
        finally:
            server.shutdown()

    requests = [(signal, REQUESTS[signal].FromString(body)) for signal, body in server.exports]
    for _, request in requests:
        scrub(request, replacements(program))
    traces = traces_of(request for _, request in requests)
    shares = list(shares_of(traces, server.turns)) if server.turns else []
    listing = [f"=== {share.played.scenario.name} {share.trace.id}\n{share.trace.text()}\n" for share in shares]
    (CACHE / f"{program.name}.txt").write_text("".join(listing))
    (CACHE / f"{program.name}.log").write_text(result.stdout)
    if problems := [*([result.stdout[-3000:]] if result.returncode else []), *departures(server, shares)]:
        print(f"{program.name}: FAILED", *problems, sep="\n  ")
        return False

    # A trace from before the first turn, such as one for building the agent, has no model call.
    early = [trace for trace in traces if trace.start_ns < server.turns[0].start_ns]
    expected = {
        "producer": program.versions(),
        "about": producer.about,
        "not_recorded": [{key: value for key, value in asdict(gap).items() if value} for gap in producer.not_recorded],
        "traces": [
            *({"trace_id": trace.id, "scenario": "setup", "llm_calls": 0} for trace in early),
            *(expectation(share, producer) for share in shares),
        ],
    }
    folder = CAPTURES / f"py3-{program.name}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number, (signal, request) in enumerate(requests, 1):
        (folder / f"{number:03}.{signal}.pb").write_bytes(request.SerializeToString())
    (folder / "expected.json").write_text(json.dumps(expected, indent=2, ensure_ascii=False) + "\n")
    size = sum(request.ByteSize() for _, request in requests) // 1000
    summary = f"{program.name}: {len(server.turns)} turns, {len(traces)} traces, {size} KB"
    print(summary, *doubts(shares, producer), sep="\n  ", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FRAMEWORK[-INSTRUMENTATION]", help="the default is all")
    names = parser.parse_args().names
    programs = find_programs()
    if unknown := set(names) - {name for each in programs for name in (each.name, each.folder.name)}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}. Choose from {', '.join(each.name for each in programs)}")
    CACHE.mkdir(parents=True, exist_ok=True)
    failed = False
    for program in programs:
        if not names or program.name in names or program.folder.name in names:
            try:
                failed |= not record(program)
            except subprocess.SubprocessError as error:
                print(f"{program.name}: FAILED\n  {error}")
                failed = True
    print(f"The decoded spans and the programs' output are in {CACHE}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
