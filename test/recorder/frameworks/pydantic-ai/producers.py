from recording.producer import Producer, output_tool
from recording.scenarios import APPROVAL, COMMON, STRUCTURED, SUB_TASK, delegation

SCENARIOS = (*COMMON, delegation("ask_orders_team", {"request": SUB_TASK}), APPROVAL, STRUCTURED)
RENDER = output_tool("final_result")

PRODUCERS = [
    Producer("native", "Pydantic AI with Anthropic, under its own instrumentation.", SCENARIOS, render=RENDER),
    Producer("logfire", "Pydantic AI with Gemini, under the Logfire SDK.", SCENARIOS, render=RENDER),
    Producer(
        "openinference",
        "Pydantic AI with OpenAI's Responses API, with OpenInference's span processor.",
        SCENARIOS,
        render=RENDER,
    ),
]
