from recording.producer import Producer, output_tool
from recording.scenarios import APPROVAL, COMMON, STRUCTURED, SUB_TASK, delegation

SCENARIOS = (*COMMON, delegation("ask_orders_team", {"request": SUB_TASK}), APPROVAL, STRUCTURED)

PRODUCERS = [
    Producer(
        "openinference",
        "LangChain's create_agent on LangGraph, with Anthropic, under OpenInference.",
        SCENARIOS,
        render=output_tool("Ticket"),
    ),
]
