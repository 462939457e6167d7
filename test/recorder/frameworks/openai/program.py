from openai import OpenAI
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

import chat_loop
import kit

kit.capture_genai_content("EVENT_ONLY")
OpenAIInstrumentor().instrument(tracer_provider=kit.export_traces(), logger_provider=kit.export_logs())


def play(scenario: kit.Scenario) -> None:
    complete = chat_loop.openai_completer(OpenAI(), "gpt-5-mini", stream=scenario.name == "streaming")
    history = chat_loop.start(kit.INSTRUCTIONS)
    for question in scenario.turns():
        chat_loop.run(complete, history, question, {"lookup_order": kit.lookup_order})


kit.main(play)
