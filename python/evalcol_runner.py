"""Runs a Python evaluator for evalcol: python3 evalcol_runner.py FILE FUNCTION

Reads one JSON request per line and writes one reply per line. Needs only the standard library of Python 3.8 or later.
"""

import asyncio
import contextlib
import dataclasses
import datetime
import decimal
import enum
import importlib.util
import inspect
import json
import numbers
import os
import sys
import threading
import time


class Record(dict):
    """A dict whose fields are also attributes, so that run.outputs and run["outputs"] both work."""

    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def as_run(fields):
    run = Record(fields, child_runs=[as_run(child) for child in fields["child_runs"]])
    for key in ("start_time", "end_time"):
        run[key] = run[key] and datetime.datetime.fromisoformat(run[key].replace("Z", "+00:00"))
    return run


def arguments_by_name(request):
    """Returns the values that an evaluator can ask for, by parameter name."""
    run, example, result = as_run(request["run"]), Record(request["example"]), request["result"]
    return {
        "row": Record(request["row"]),
        "options": request["options"],
        "run": run,
        "example": example,
        "result": Record(result, events=[Record(event) for event in result["events"]]),
        "inputs": example.inputs,
        "outputs": run.outputs or {},
        "reference_outputs": example.outputs or {},
        "attachments": {},
    }


def call(evaluator, request):
    """Passes arguments by name if every parameter's name is known, and otherwise by position."""
    values = arguments_by_name(request)
    signature = inspect.signature(evaluator).parameters.values()
    parameters = [
        each
        for each in signature
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        and (each.name in values or each.default is each.empty)
    ]
    names = [each.name.lstrip("_") for each in parameters]
    if parameters and all(each.name in values and each.kind != each.POSITIONAL_ONLY for each in parameters):
        return evaluator(**{each.name: values[each.name] for each in parameters})
    if {"inputs", "outputs", "reference_outputs"} & set(names):
        raise TypeError(f"each parameter must be named one of: {', '.join(values)}")
    is_agentbridge = names[:1] in (["example"], ["ex"]) or names[1:2] in (["result"], ["res"], ["run_result"])
    order = (
        ("example", "result") if is_agentbridge else ("row", "options") if names[:1] == ["row"] else ("run", "example")
    )
    takes_one = len(signature) == 1 and parameters
    return evaluator(*[values[name] for name in order[: 1 if takes_one else 2]])


def to_json(value):
    """Converts Pydantic models, dataclasses, enums, decimals and NumPy numbers to values that JSON can encode."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (decimal.Decimal, numbers.Rational)):
        return float(value)
    if dataclasses.is_dataclass(value):
        return dataclasses.asdict(value)
    for method in ("model_dump", "dict", "tolist"):
        if callable(getattr(value, method, None)):
            return getattr(value, method)()
    fields = getattr(value, "__dict__", {})
    return fields if {"score", "value", "results"} & set(fields) else str(value)


def load(path, name):
    sys.path[0] = os.path.dirname(os.path.abspath(path))
    spec = importlib.util.spec_from_file_location("evalcol_user_code", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not hasattr(module, name):
        own = [key for key, each in vars(module).items() if inspect.isfunction(each) and each.__module__ == spec.name]
        raise LookupError(f'it has no function named "{name}". Set "function" to one of: {", ".join(own) or "none"}')
    found = getattr(module, name)
    return getattr(found, "evaluate_run", found)


def exit_with_parent():
    """Exits once evalcol has gone. Code that hangs never sees stdin close, and would otherwise keep running."""
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def main(path, name):
    # Only the protocol uses the real stdin and stdout. The user's code prints to stderr, and reads an empty stdin.
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr
    threading.Thread(target=exit_with_parent, daemon=True).start()
    # That thread cannot run while native code holds the GIL, so on Linux also call prctl(PR_SET_PDEATHSIG, SIGKILL).
    with contextlib.suppress(Exception):
        importlib.import_module("ctypes").CDLL(None).prctl(1, 9)

    def reply(**fields):
        print(json.dumps(fields, default=to_json, allow_nan=False), file=replies, flush=True)

    try:
        evaluator = load(path, name)
    except Exception as error:
        return reply(ready=False, error=f"{type(error).__name__}: {error}")
    reply(ready=True)

    loop = asyncio.new_event_loop()
    for line in requests:
        request = json.loads(line)
        try:
            result = call(evaluator, request)
            if inspect.isawaitable(result):
                result = loop.run_until_complete(result)
            reply(id=request["id"], result=result)
        except Exception as error:
            reply(id=request["id"], error=f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:3])
