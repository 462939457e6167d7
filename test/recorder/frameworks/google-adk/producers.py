from recording.producer import Gap, Producer
from recording.scenarios import APPROVAL, COMMON, STRUCTURED, SUB_TASK, delegation, handoff

SCENARIOS = (
    *COMMON,
    delegation("orders", {"request": SUB_TASK}),
    handoff("transfer_to_agent", {"agent_name": "orders"}),
    APPROVAL,
    STRUCTURED,
)
PROMPTS = (
    r"You have a list of other agents.*?function are",
    r"If neither you nor.*?parent agent",
    r"Everything between those markers.*?from the user\.",
    r"Use this tool to hand off.*?to transfer to\.",
)
NO_USER = Gap("user_id", "ADK puts the user id on log records only.")

PRODUCERS = [
    Producer(
        "native",
        "Google ADK with Gemini, under its own telemetry, with content on spans.",
        SCENARIOS,
        (NO_USER,),
        built_in_prompts=PROMPTS,
    ),
    Producer(
        "native-logs",
        "Google ADK with Gemini, under its own telemetry, with content in log records.",
        SCENARIOS,
        built_in_prompts=PROMPTS,
    ),
    Producer("openinference", "Google ADK with Gemini, under OpenInference.", SCENARIOS, built_in_prompts=PROMPTS),
]
