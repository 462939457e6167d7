from recording.producer import Gap, Producer
from recording.scenarios import APPROVAL, COMMON, handoff

SCENARIOS = (*COMMON, handoff("handoff", {"to_agent": "orders", "reason": "An order question."}), APPROVAL)
STREAM = ("streaming",)

PRODUCERS = [
    Producer("openinference", "FunctionAgent and AgentWorkflow on Gemini, under OpenInference.", SCENARIOS),
    Producer(
        "openllmetry",
        "FunctionAgent and AgentWorkflow on OpenAI chat, under OpenLLMetry.",
        SCENARIOS,
        not_recorded=(
            Gap("interrupted", "Nothing marks the pause: the tool has no span.", ("approval",)),
            Gap("usage", "LlamaIndex does not ask OpenAI for a stream's usage by default.", STREAM),
        ),
    ),
    Producer(
        "native",
        "FunctionAgent and AgentWorkflow on OpenAI Responses, under LlamaIndex's own export, which uses span events.",
        SCENARIOS,
        not_recorded=(
            Gap("output", "A streamed call has no end event, and the steps' outputs are cut short.", STREAM),
            Gap("usage", "A streamed call has no end event.", STREAM),
            Gap("response_model", "A streamed call has no end event.", STREAM),
        ),
    ),
]
