import dspy

import kit

if kit.INSTRUMENTATION == "openinference":
    from openinference.instrumentation.dspy import DSPyInstrumentor
    from openinference.instrumentation.litellm import LiteLLMInstrumentor

    provider = kit.export_traces()
    DSPyInstrumentor().instrument(tracer_provider=provider)
    LiteLLMInstrumentor().instrument(tracer_provider=provider)
    lm = dspy.LM("openai/gpt-4.1-mini", api_base=f"{kit.URL}/v1", cache=False)
else:
    from opentelemetry.instrumentation.genai.dspy import DSPyInstrumentor

    kit.capture_genai_content("SPAN_ONLY")
    DSPyInstrumentor().instrument(tracer_provider=kit.export_traces())
    lm = dspy.LM("anthropic/claude-haiku-4-5", api_base=f"{kit.URL}/v1", cache=False)

dspy.configure(lm=lm)


def ask_orders_team(request: str) -> str:
    """Asks the orders team."""
    team = dspy.ReAct(dspy.Signature("task -> answer", kit.SUB_INSTRUCTIONS), [kit.lookup_order])
    return team(task=request).answer


def chat(scenario: kit.Scenario) -> None:
    predict = dspy.Predict(dspy.Signature("question, history: dspy.History -> answer", kit.INSTRUCTIONS))
    messages = []
    for question in scenario.turns():
        answer = predict(question=question, history=dspy.History(messages=messages)).answer
        messages.append({"question": question, "answer": answer})


def play(scenario: kit.Scenario) -> None:
    if scenario.name == "session":
        return chat(scenario)
    outputs = "order_id, summary, urgent: bool" if scenario.name == "structured" else "answer"
    tool = ask_orders_team if scenario.name == "agents" else kit.lookup_order
    agent = dspy.ReAct(dspy.Signature(f"question -> {outputs}", kit.INSTRUCTIONS), [tool])
    for question in scenario.turns():
        if scenario.name == "streaming":
            list(dspy.streamify(agent, async_streaming=False)(question=question))
        else:
            agent(question=question)


kit.main(kit.with_ids(play))
