import time
from functools import partial

import litellm

import chat_loop
import kit

if kit.INSTRUMENTATION == "openinference":
    from openinference.instrumentation.litellm import LiteLLMInstrumentor

    LiteLLMInstrumentor().instrument(tracer_provider=kit.export_traces())
    MODEL = "gemini/gemini-2.5-flash"
elif kit.INSTRUMENTATION == "openllmetry":
    kit.init_traceloop()
    MODEL = "openai/gpt-5-mini"
else:
    litellm.callbacks = ["otel"]
    MODEL = "anthropic/claude-haiku-4-5"


def complete(scenario: kit.Scenario, messages: list[dict], tools: list[dict]) -> dict:
    request = {"model": MODEL, "messages": messages, "tools": tools}
    if scenario.session_id and kit.INSTRUMENTATION == "native":
        request |= {"user": scenario.user_id, "litellm_session_id": scenario.session_id}
    if scenario.name == "streaming":
        chunks = list(litellm.completion(**request, stream=True, stream_options={"include_usage": True}))
        response = litellm.stream_chunk_builder(chunks)
    else:
        response = litellm.completion(**request)
    return response.choices[0].message.model_dump(exclude_none=True)


def play(scenario: kit.Scenario) -> None:
    history = chat_loop.start(kit.INSTRUCTIONS)
    for question in scenario.turns():
        chat_loop.run(partial(complete, scenario), history, question, {"lookup_order": kit.lookup_order})


# LiteLLM runs its callbacks on other threads, and has no way to wait for them.
kit.main(kit.with_ids(play), flush=lambda: time.sleep(1))
