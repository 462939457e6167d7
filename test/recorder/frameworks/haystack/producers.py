from recording.producer import Gap, Producer
from recording.scenarios import COMMON, REFUND, STRUCTURED, SUB_TASK, Reply, ask, delegation, single

# Haystack waits for the person inside the run, so the run is not interrupted.
CONFIRMATION = single(
    "confirmation", "Please refund 19.50 on order A-100.", ask(REFUND), Reply("Your refund is on its way.")
)
RAG = single("rag", "Are returns free?", Reply("Yes, within 30 days."))
AGENTS = delegation("orders", {"messages": [{"role": "user", "content": SUB_TASK}]})
SCENARIOS = (*COMMON, AGENTS, CONFIRMATION, STRUCTURED, RAG)
NO_IDS = (
    Gap("session_id", "Haystack's tracer has no way to set a session."),
    Gap("user_id", "Haystack's tracer has no way to set a user."),
)
NO_MODEL = Gap("models", "The span of the failed call names no model.", ("provider_error",))

PRODUCERS = [
    Producer(
        "native",
        "Haystack with OpenAI's Responses API, under its own OpenTelemetry tracer.",
        SCENARIOS,
        (*NO_IDS, NO_MODEL),
    ),
    Producer("openinference", "Haystack with OpenAI, under OpenInference.", SCENARIOS, (NO_MODEL,)),
    Producer(
        "openllmetry",
        "Haystack with OpenAI, under OpenLLMetry. Only the workflow and the model calls have spans.",
        SCENARIOS,
    ),
]
