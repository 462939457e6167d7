from recording.producer import Gap, Producer, output_tool
from recording.scenarios import APPROVAL, COMMON, STRUCTURED, SUB_TASK, delegation

SCENARIOS = (*COMMON, delegation("ask_orders_team", {"request": SUB_TASK}), APPROVAL, STRUCTURED)
TICKET = output_tool("Ticket")

PRODUCERS = [
    Producer(
        "openinference",
        "create_agent on Anthropic, under OpenInference. The Anthropic SDK repeats each call in a trace of its own.",
        SCENARIOS,
        render=TICKET,
    ),
    Producer("openllmetry", "create_agent on OpenAI chat, under OpenLLMetry.", SCENARIOS, render=TICKET),
    Producer("langsmith", "create_agent on Gemini, under LangSmith's OTLP export.", SCENARIOS, render=TICKET),
    Producer(
        "otel",
        "create_agent on OpenAI Responses, under OpenTelemetry's GenAI instrumentation.",
        SCENARIOS,
        not_recorded=(
            Gap("user_id", "The run's metadata is not copied to the spans."),
            Gap("interrupted", "Nothing marks the pause: the trace ends after the model's tool call.", ("approval",)),
        ),
        render=TICKET,
    ),
]
