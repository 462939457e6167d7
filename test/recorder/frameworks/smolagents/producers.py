from recording.producer import Gap, Producer
from recording.scenarios import (
    PROVIDER_ERROR,
    SESSION,
    STREAMING,
    STRUCTURED,
    SUB_TASK,
    TOOL_ERROR,
    TOOLS,
    Json,
    Reply,
    ToolCall,
    ask,
    delegation,
)

# The failure is last, because the instrumentation leaves a failed run's span open and later runs would join its trace.
SCENARIOS = (
    TOOLS,
    STREAMING,
    TOOL_ERROR,
    SESSION,
    delegation("orders", {"task": SUB_TASK}),
    STRUCTURED,
    PROVIDER_ERROR,
)
PROMPTS = (r"Now let\\*'s retry: take care.*?different approach\.",)
GAPS = (
    Gap("response_model", "The span of a streamed call has only the request model.", ("streaming",)),
    Gap("cache_read_tokens", "The span of a streamed call has only input and output counts.", ("streaming",)),
    Gap("models", "The span of the failed call names no model.", ("provider_error",)),
)
NO_REASONING = Gap("reasoning_tokens", "The span of a streamed call has only input and output counts.", ("streaming",))


def as_final_answer(reply: Reply, _request: Json) -> Reply:
    return reply if reply.tool_calls else ask(ToolCall("final_answer", {"answer": reply.data or reply.text}))


def as_code(reply: Reply, _request: Json) -> Reply:
    lines = [
        f"print({call.name}({', '.join(f'{key}={value!r}' for key, value in call.arguments.items())}))"
        for call in reply.tool_calls
    ] or [f"final_answer({reply.data or reply.text!r})"]
    thought = reply.text if reply.tool_calls and reply.text else "This is the next step."
    return Reply("\n".join([f"Thought: {thought}", "<code>", *lines, "</code>"]))


PRODUCERS = [
    Producer(
        "openinference",
        "smolagents' ToolCallingAgent with OpenAI, under OpenInference.",
        SCENARIOS,
        GAPS,
        render=as_final_answer,
        built_in_prompts=PROMPTS,
    ),
    Producer(
        "openinference-code",
        "smolagents' CodeAgent with OpenAI, under OpenInference. The model calls tools in Python code.",
        SCENARIOS,
        (*GAPS, NO_REASONING),
        render=as_code,
        built_in_prompts=PROMPTS,
    ),
]
