from recording.producer import Gap, Producer
from recording.scenarios import COMMON

PRODUCERS = [
    Producer(
        "otel",
        "A tool loop on OpenAI chat, under OpenTelemetry's GenAI instrumentation. Each call is a trace, and its "
        "content is in a log record.",
        COMMON,
        not_recorded=(
            Gap("session_id", "The instrumentation has no setting for a session."),
            Gap("user_id", "The instrumentation has no setting for a user."),
        ),
    ),
]
