from recording.producer import Gap, Producer, output_tool
from recording.scenarios import APPROVAL, COMMON, STRUCTURED, SUB_TASK, Reply, ToolCall, ask, delegation, lookup, single

# In a swarm, the first agent finishes its own turn before the second one starts.
SWARM = single(
    "handoff",
    "I need the orders team for A-100.",
    ask(ToolCall("handoff_to_agent", {"agent_name": "orders", "message": "Find the status of A-100."})),
    Reply("I have passed this on."),
    ask(lookup("A-100")),
    Reply("Orders team here: it left on Monday."),
)
SCENARIOS = (*COMMON, delegation("ask_orders_team", {"request": SUB_TASK}), SWARM, APPROVAL, STRUCTURED)
RENDER = output_tool("Ticket")
PROMPTS = (r"You have access to swarm.*?task complete\.", r"IMPORTANT: This StructuredOutputTool.*?to the caller\.")
NO_REASONING = Gap("reasoning_tokens", "Strands counts reasoning tokens only as part of the output.")
NO_RESPONSE_MODEL = Gap("response_model", "Strands records only the request model.")

PRODUCERS = [
    Producer(
        "native",
        "Strands Agents with Anthropic, under its own telemetry.",
        SCENARIOS,
        render=RENDER,
        built_in_prompts=PROMPTS,
    ),
    Producer(
        "native-latest",
        "Strands Agents with Gemini, under its own telemetry with the latest GenAI conventions.",
        SCENARIOS,
        (NO_REASONING,),
        render=RENDER,
        built_in_prompts=PROMPTS,
    ),
    Producer(
        "openinference",
        "Strands Agents with OpenAI, with OpenInference's span processor.",
        SCENARIOS,
        (NO_RESPONSE_MODEL,),
        render=RENDER,
        built_in_prompts=PROMPTS,
    ),
]
