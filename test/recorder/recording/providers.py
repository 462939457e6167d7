"""The wire formats of the providers' APIs, each plain and streamed."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from recording.models import Usage
from recording.scenarios import Json, Reply

CREATED = 1790000000


@dataclass(frozen=True)
class Answer:
    """A reply as it goes on the wire. `number` makes its ids unique. OpenAI chat streams usage only if asked to."""

    reply: Reply
    model: str
    usage: Usage
    number: int
    stream_usage: bool


@dataclass(frozen=True)
class Api:
    plain: Callable[[Answer], Json]
    stream: Callable[[Answer], Iterator[str]]
    error: Callable[[str], Json]


def pieces(text: str) -> list[str]:
    size = len(text) // 3 + 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def data(body: Json) -> str:
    return f"data: {json.dumps(body)}\n\n"


def event(kind: str, **body: object) -> str:
    return f"event: {kind}\n{data({'type': kind, **body})}"


def openai_error(message: str) -> Json:
    return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}


def chat(answer: Answer) -> Json:
    usage = answer.usage
    calls = [
        {
            "id": f"call_{answer.number}_{index}",
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for index, call in enumerate(answer.reply.tool_calls)
    ]
    message = {"role": "assistant", "content": answer.reply.text or None, **({"tool_calls": calls} if calls else {})}
    return {
        "id": f"chatcmpl-{answer.number}",
        "object": "chat.completion",
        "created": CREATED,
        "model": answer.model,
        "service_tier": "default",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens, "audio_tokens": 0},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0, "audio_tokens": 0},
        },
    }


def chat_stream(answer: Answer) -> Iterator[str]:
    whole = chat(answer)
    choice = whole["choices"][0]
    head = {**whole, "object": "chat.completion.chunk", "usage": None}

    def chunk(delta: Json, finish_reason: str | None = None) -> str:
        return data({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    yield chunk({"role": "assistant", "content": ""})
    for piece in pieces(answer.reply.text):
        yield chunk({"content": piece})
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        yield chunk({"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]})
        for piece in pieces(call["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, choice["finish_reason"])
    if answer.stream_usage:
        yield data({**head, "choices": [], "usage": whole["usage"]})
    yield "data: [DONE]\n\n"


def responses(answer: Answer) -> Json:
    usage, number = answer.usage, answer.number
    output: list[Json] = [{"id": f"rs_{number}", "type": "reasoning", "summary": []}] if usage.reasoning_tokens else []
    if answer.reply.text:
        content = [{"type": "output_text", "text": answer.reply.text, "annotations": [], "logprobs": []}]
        output.append(
            {"id": f"msg_{number}", "type": "message", "role": "assistant", "status": "completed", "content": content}
        )
    output += [
        {
            "id": f"fc_{number}_{index}",
            "type": "function_call",
            "status": "completed",
            "call_id": f"call_{number}_{index}",
            "name": call.name,
            "arguments": json.dumps(call.arguments),
        }
        for index, call in enumerate(answer.reply.tool_calls)
    ]
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": CREATED,
        "status": "completed",
        "model": answer.model,
        "service_tier": "default",
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage.input_tokens,
            "input_tokens_details": {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": 0},
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
            "total_tokens": usage.input_tokens + usage.output_tokens,
        },
    }


def responses_events(whole: Json) -> Iterator[tuple[str, Json]]:
    started = {**whole, "status": "in_progress", "output": [], "usage": None}
    yield "created", {"response": started}
    yield "in_progress", {"response": started}
    for index, item in enumerate(whole["output"]):
        at = {"item_id": item["id"], "output_index": index}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        yield "output_item.added", {"output_index": index, "item": {**item, **empty, "status": "in_progress"}}
        if item["type"] == "message":
            part, at = item["content"][0], {**at, "content_index": 0}
            yield "content_part.added", {**at, "part": {**part, "text": ""}}
            for piece in pieces(part["text"]):
                yield "output_text.delta", {**at, "delta": piece, "logprobs": []}
            yield "output_text.done", {**at, "text": part["text"], "logprobs": []}
            yield "content_part.done", {**at, "part": part}
        elif item["type"] == "function_call":
            for piece in pieces(item["arguments"]):
                yield "function_call_arguments.delta", {**at, "delta": piece}
            yield "function_call_arguments.done", {**at, "name": item["name"], "arguments": item["arguments"]}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": whole}


def responses_stream(answer: Answer) -> Iterator[str]:
    for number, (kind, body) in enumerate(responses_events(responses(answer))):
        yield event(f"response.{kind}", sequence_number=number, **body)


def messages(answer: Answer) -> Json:
    usage, reply = answer.usage, answer.reply
    content: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{answer.number}_{index}", "name": call.name, "input": call.arguments}
        for index, call in enumerate(reply.tool_calls)
    ]
    return {
        "id": f"msg_{answer.number}",
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": content,
        "stop_reason": "tool_use" if reply.tool_calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.uncached_tokens,
            "cache_read_input_tokens": usage.cache_read_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
            "cache_creation": {"ephemeral_5m_input_tokens": usage.cache_write_tokens, "ephemeral_1h_input_tokens": 0},
            "output_tokens": usage.output_tokens,
            "service_tier": "standard",
        },
    }


def messages_stream(answer: Answer) -> Iterator[str]:
    whole = messages(answer)
    opening_usage = {**whole["usage"], "output_tokens": 1}
    yield event("message_start", message={**whole, "content": [], "stop_reason": None, "usage": opening_usage})
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty: Json = {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
        else:
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": each} for each in pieces(json.dumps(block["input"]))]
        yield event("content_block_start", index=index, content_block={**block, **empty})
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    totals = {key: value for key, value in whole["usage"].items() if key.endswith("_tokens")}
    yield event("message_delta", delta={"stop_reason": whole["stop_reason"], "stop_sequence": None}, usage=totals)
    yield event("message_stop")


def gemini(answer: Answer) -> Json:
    usage, reply = answer.usage, answer.reply
    parts: list[Json] = [{"text": reply.text}] if reply.text else []
    parts += [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply.tool_calls]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {
            "promptTokenCount": usage.input_tokens,
            "cachedContentTokenCount": usage.cache_read_tokens,
            "candidatesTokenCount": usage.visible_tokens,
            "thoughtsTokenCount": usage.reasoning_tokens,
            "totalTokenCount": usage.input_tokens + usage.output_tokens,
        },
        "modelVersion": answer.model,
        "responseId": f"gemini-{answer.number}",
    }


def gemini_stream(answer: Answer) -> Iterator[str]:
    whole = gemini(answer)
    candidate = whole["candidates"][0]
    calls = [part for part in candidate["content"]["parts"] if "functionCall" in part]
    *early, last = [[{"text": piece}] for piece in pieces(answer.reply.text)] + ([calls] if calls else [])
    so_far = {"promptTokenCount": answer.usage.input_tokens, "totalTokenCount": answer.usage.input_tokens}
    for parts in early:
        candidates = [{"content": {"role": "model", "parts": parts}, "index": 0}]
        yield data({**whole, "candidates": candidates, "usageMetadata": so_far})
    yield data({**whole, "candidates": [{**candidate, "content": {"role": "model", "parts": last}}]})


CHAT = Api(chat, chat_stream, openai_error)
RESPONSES = Api(responses, responses_stream, openai_error)
MESSAGES = Api(
    messages,
    messages_stream,
    lambda message: {"type": "error", "error": {"type": "invalid_request_error", "message": message}},
)
GEMINI = Api(
    gemini,
    gemini_stream,
    lambda message: {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}},
)

BY_PATH_ENDING = {
    "/chat/completions": CHAT,
    "/responses": RESPONSES,
    "/messages": MESSAGES,
    ":generateContent": GEMINI,
    ":streamGenerateContent": GEMINI,
}
