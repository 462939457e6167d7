from recording.producer import Producer
from recording.scenarios import APPROVAL, COMMON, STRUCTURED, SUB_TASK, delegation

TEAM = delegation("delegate_task_to_member", {"member_id": "orders", "task": SUB_TASK})
# The team is last, because OpenInference leaves a team's span current and later runs would join its trace.
SCENARIOS = (*COMMON, APPROVAL, STRUCTURED, TEAM)
PROMPTS = (r"Do not reflect on the quality.*?your response",)

PRODUCERS = [
    Producer(
        "openinference",
        "Agno with Anthropic, under OpenInference, which Agno's own tracing also uses.",
        SCENARIOS,
        built_in_prompts=PROMPTS,
    ),
    Producer(
        "openllmetry",
        "Agno with OpenAI's Responses API, under OpenLLMetry. A streamed or resumed run is several traces, and a "
        "failed run's top span has the status OK.",
        SCENARIOS,
        built_in_prompts=PROMPTS,
    ),
]
