from recording.producer import Gap, Producer
from recording.scenarios import COMMON, STRUCTURED, SUB_TASK, Json, Reply, ToolCall, delegation


def render(reply: Reply, request: Json) -> Reply:
    """ReAct answers by calling the tool `submit`, and Predict reads its fields from XML tags."""
    if not request.get("tools"):
        return Reply(f"<answer>\n{reply.text}\n</answer>")
    return Reply(tool_calls=reply.tool_calls or (ToolCall("submit", reply.data or {"answer": reply.text}),))


SCENARIOS = (*COMMON, delegation("ask_orders_team", {"request": SUB_TASK}), STRUCTURED)
PROMPTS = (
    r"You are an Agent\..*?The available tools are:",
    r"Use this format for text outputs\..*?escaping\.",
    r"Your current turn and how many.*?submit\.",
    r"In adhering to this structure, your objective is:",
)

PRODUCERS = [
    Producer(
        "openinference",
        "ReAct and Predict on OpenAI Responses, under OpenInference. A call's usage is only inside a Python repr.",
        SCENARIOS,
        render=render,
        built_in_prompts=PROMPTS,
    ),
    Producer(
        "otel",
        "ReAct and Predict on Anthropic, under OpenTelemetry's GenAI instrumentation. Prompts wrap fields in XML tags.",
        SCENARIOS,
        not_recorded=(
            Gap("session_id", "The instrumentation has no setting for a session."),
            Gap("user_id", "The instrumentation has no setting for a user."),
        ),
        render=render,
        built_in_prompts=PROMPTS,
    ),
]
