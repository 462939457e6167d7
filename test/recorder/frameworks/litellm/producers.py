from recording.producer import Gap, Producer
from recording.scenarios import COMMON

STREAM_MODEL = Gap("response_model", "LiteLLM gives a stream the request's model.", ("streaming",))

PRODUCERS = [
    Producer("openinference", "A tool loop on Gemini, under OpenInference. Each call is a trace.", COMMON),
    Producer(
        "openllmetry",
        "A tool loop on OpenAI chat, under OpenLLMetry. Each call is a trace.",
        COMMON,
        not_recorded=(STREAM_MODEL, Gap("reasoning_tokens", "The span has no count of reasoning tokens.")),
    ),
    Producer(
        "native",
        "A tool loop on Anthropic, under LiteLLM's otel callback. Each call is a trace.",
        COMMON,
        not_recorded=(STREAM_MODEL, Gap("session_id", "litellm_session_id is not copied to the span.")),
    ),
]
