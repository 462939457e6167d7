from recording.producer import Producer
from recording.scenarios import COMMON, SUB_TASK, delegation

SCENARIOS = (*COMMON, delegation("ask_orders_team", {"request": SUB_TASK}))

PRODUCERS = [Producer("native", "A tool loop with @observe and Langfuse's OpenAI client.", SCENARIOS)]
