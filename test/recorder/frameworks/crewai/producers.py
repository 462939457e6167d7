from recording.producer import Gap, Producer
from recording.scenarios import COMMON, REFUND, STRUCTURED, SUB_TASK, Reply, Scenario, Turn, ask, delegation

# A flow pauses between two steps and not at a tool call, so the model asks for the refund after the approval.
APPROVAL = Scenario(
    "approval",
    (
        Turn("Please refund 19.50 on order A-100.", (Reply("I propose a refund of 19.50."),), interrupted=True),
        Turn(None, (ask(REFUND), Reply("Your refund is on its way."))),
    ),
)
AGENTS = delegation(
    "delegate_work_to_coworker", {"task": SUB_TASK, "context": "A customer asks.", "coworker": "orders"}
)
SCENARIOS = (*COMMON, AGENTS, APPROVAL, STRUCTURED)
PROMPTS = (
    r"The input to this tool should be the coworker.*?explain them\.",
    r"IMPORTANT: Preserve the original content.*?```python\.",
)
NO_RESPONSE_MODEL = Gap("response_model", "CrewAI gives the request model as the response model.")
NO_PAUSE = Gap("interrupted", "OpenLLMetry traces a flow's crews but not the flow or its pause.", ("approval",))

PRODUCERS = [
    Producer(
        "native",
        "CrewAI with OpenAI, under its own telemetry session.",
        SCENARIOS,
        (NO_RESPONSE_MODEL,),
        built_in_prompts=PROMPTS,
    ),
    Producer(
        "openinference",
        "CrewAI with OpenAI, under OpenInference's instrumentors for both.",
        SCENARIOS,
        built_in_prompts=PROMPTS,
    ),
    Producer(
        "openllmetry",
        "CrewAI with OpenAI, under OpenLLMetry.",
        SCENARIOS,
        (NO_PAUSE,),
        built_in_prompts=PROMPTS,
    ),
]
