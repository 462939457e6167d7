from recording.producer import Producer
from recording.scenarios import COMMON, SUB_TASK, delegation

SCENARIOS = (*COMMON, delegation("ask_orders_team", {"request": SUB_TASK}))

PRODUCERS = [
    Producer(
        "native",
        "A tool loop with @traceable and wrap_anthropic, exported as OTLP. The failed run has the status OK and an "
        "exception event. The Anthropic SDK repeats each turn's calls in a second trace.",
        SCENARIOS,
    ),
]
