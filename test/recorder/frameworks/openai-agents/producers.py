from recording.producer import Gap, Producer
from recording.scenarios import APPROVAL, COMMON, STRUCTURED, SUB_TASK, delegation, handoff

SCENARIOS = (
    *COMMON,
    delegation("ask_orders_team", {"input": SUB_TASK}),
    handoff("transfer_to_orders", {}),
    APPROVAL,
    STRUCTURED,
)
FAILURE = "A failed run is marked on the agent's span, and not on the workflow's span above it."
NO_PAUSE = Gap(
    "interrupted", "Nothing marks the pause: the trace ends with a tool span without a result.", ("approval",)
)

PRODUCERS = [
    Producer(
        "openinference",
        f"The Agents SDK on OpenAI Responses, under OpenInference. {FAILURE}",
        SCENARIOS,
        not_recorded=(NO_PAUSE, Gap("models", "A failed call's span names no model.", ("provider_error",))),
    ),
    Producer(
        "openllmetry",
        f"The Agents SDK on OpenAI Responses, under OpenLLMetry, which gives each call two spans. {FAILURE}",
        SCENARIOS,
        not_recorded=(NO_PAUSE,),
    ),
    Producer(
        "otel",
        f"The Agents SDK on OpenAI chat, under OpenTelemetry's GenAI instrumentations. {FAILURE}",
        SCENARIOS,
        not_recorded=(NO_PAUSE, Gap("user_id", "The trace's metadata is not copied to the spans.")),
    ),
]
