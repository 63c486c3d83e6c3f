"""Each provider's wire format, for `ModelServer`: reading a request, and writing an answer as a stream."""

import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict | str = field(default_factory=dict)
    """A string is sent as it is, so it can be broken JSON."""
    id: str | None = None
    """None makes a new one."""


def _pieces(text):
    """Two deltas, so that a client has to join them."""
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


def _add_result(request, call_id, text):
    request.result_ids.append(call_id)
    request.results.append(text)


def _add_text(request, role, text):
    if role in ("system", "developer"):
        request.system += text
    elif role == "user":
        request.prompts.append(text)
    elif text:
        request.replies.append(text)


def _read_chat(request):
    body = request.body
    request.tools = {t["function"]["name"]: t["function"].get("description", "") for t in body.get("tools", ())}
    choice = body.get("tool_choice", "auto")
    request.tool_choice = choice if isinstance(choice, str) else f"tool:{choice['function']['name']}"
    request.max_tokens = body.get("max_tokens") or body.get("max_completion_tokens")
    for message in body["messages"]:
        if message["role"] == "tool":
            _add_result(request, message["tool_call_id"], _text(message["content"]))
        else:
            _add_text(request, message["role"], _text(message.get("content")))
        for call in message.get("tool_calls", ()):
            request.calls.append(
                ToolCall(call["function"]["name"], json.loads(call["function"]["arguments"]), call["id"])
            )


def _write_chat(request, answer, cut):
    def chunk(delta, finish=None):
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": request.model, "choices": choices}

    deltas = [{"role": "assistant"}, *({"reasoning": piece} for piece in _pieces(answer.thinking))]
    deltas += [{"content": piece} for piece in _pieces(answer.text)]
    for index, call in enumerate(answer.calls):
        function = {"name": call.name, "arguments": ""}
        deltas.append({"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in _pieces(call.arguments)]
    end = [chunk({}, "length" if cut else "tool_calls" if answer.calls else "stop")]
    usage = {"prompt_tokens": request.input_tokens, "completion_tokens": request.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    if answer.report_usage and request.protocol == "groq":
        end[0]["x_groq"] = {"id": "c1", "usage": usage}
    elif answer.report_usage and request.body.get("stream_options", {}).get("include_usage"):
        end.append(chunk({}) | {"choices": [], "usage": usage})
    return [chunk(delta) for delta in deltas], [*end, "[DONE]"]


def _read_responses(request):
    body = request.body
    request.system = body.get("instructions") or ""
    request.tools = {tool["name"]: tool.get("description") or "" for tool in body.get("tools", ())}
    choice = body.get("tool_choice", "auto")
    request.tool_choice = choice if isinstance(choice, str) else f"tool:{choice['name']}"
    request.max_tokens = body.get("max_output_tokens")
    for item in body["input"]:
        match item.get("type", "message"):
            case "message":
                _add_text(request, item["role"], _text(item["content"]))
            case "reasoning":
                request.signatures.append(item.get("encrypted_content"))
            case "function_call":
                request.calls.append(ToolCall(item["name"], json.loads(item["arguments"]), item["call_id"]))
            case "function_call_output":
                _add_result(request, item["call_id"], _text(item["output"]))


def _write_responses(request, answer, cut):
    events, output = [], []

    def add(empty, full, *inner):
        item_id = f"{empty['id']}_{id(request):x}_{len(output)}"
        at = {"output_index": len(output)}
        output.append(empty | full | {"id": item_id, "status": "completed"})
        events.append({"type": "response.output_item.added", "item": empty | {"id": item_id}} | at)
        events.extend(event | at | {"type": f"response.{event['type']}", "item_id": item_id} for event in inner)
        events.append({"type": "response.output_item.done", "item": output[-1]} | at)

    if answer.thinking:
        part = {"type": "summary_text", "text": ""}
        add(
            {"type": "reasoning", "id": "rs", "summary": []},
            {"summary": [part | {"text": answer.thinking}], "encrypted_content": answer.signature},
            {"type": "reasoning_summary_part.added", "summary_index": 0, "part": part},
            {"type": "reasoning_summary_text.delta", "summary_index": 0, "delta": answer.thinking},
        )
    if answer.text:
        add(
            {"type": "message", "id": "msg", "role": "assistant", "status": "in_progress", "content": []},
            {"content": [{"type": "output_text", "text": answer.text, "annotations": []}]},
            *(
                {"type": "output_text.delta", "content_index": 0, "delta": p, "logprobs": []}
                for p in _pieces(answer.text)
            ),
        )
    for call in answer.calls:
        add(
            {"type": "function_call", "id": "fc", "call_id": call.id, "name": call.name, "arguments": ""},
            {"arguments": call.arguments},
            *({"type": "function_call_arguments.delta", "delta": piece} for piece in _pieces(call.arguments)),
        )
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": request.model, "output": []}
    events.insert(0, {"type": "response.created", "response": response | {"status": "in_progress"}})
    final = response | {"status": "incomplete" if cut else "completed", "output": output}
    final["incomplete_details"] = {"reason": "max_output_tokens"} if cut else None
    if answer.report_usage:
        final["usage"] = {
            "input_tokens": request.input_tokens,
            "output_tokens": request.output_tokens,
            "total_tokens": request.input_tokens + request.output_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
    events.append({"type": f"response.{final['status']}", "response": final})
    events = [event | {"sequence_number": number} for number, event in enumerate(events)]
    return events[:-1], events[-1:]


def _read_anthropic(request):
    body = request.body
    request.system = _text(body.get("system"))
    request.tools = {tool["name"]: tool.get("description", "") for tool in body.get("tools", ())}
    choice = body.get("tool_choice", {"type": "auto"})
    request.tool_choice = {"any": "required", "tool": f"tool:{choice.get('name')}"}.get(choice["type"], choice["type"])
    request.max_tokens = body["max_tokens"]
    for message in body["messages"]:
        for block in message["content"]:
            match block["type"]:
                case "text":
                    _add_text(request, message["role"], block["text"])
                case "thinking":
                    request.signatures.append(block["signature"])
                case "tool_use":
                    request.calls.append(ToolCall(block["name"], block["input"], block["id"]))
                case "tool_result":
                    _add_result(request, block["tool_use_id"], _text(block.get("content")))


def _write_anthropic(request, answer, cut):
    blocks = []
    if answer.thinking:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _pieces(answer.thinking)]
        signed = {"type": "signature_delta", "signature": answer.signature}
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signed]))
    if answer.text:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in _pieces(answer.text)]))
    for call in answer.calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _pieces(call.arguments)]
        blocks.append(({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas))
    usage = {"input_tokens": request.input_tokens * answer.report_usage, "output_tokens": 0}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": request.model, "content": []}
    events = [{"type": "message_start", "message": message | {"stop_reason": None, "usage": usage}}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": "max_tokens" if cut else "tool_use" if answer.calls else "end_turn"}
    usage = {"output_tokens": request.output_tokens * answer.report_usage}
    return events, [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]


def _read_google(request):
    body = request.body
    request.system = _text(body.get("systemInstruction", {}).get("parts"))
    declared = [function for tool in body.get("tools", ()) for function in tool["functionDeclarations"]]
    request.tools = {function["name"]: function.get("description", "") for function in declared}
    config = body.get("toolConfig", {}).get("functionCallingConfig", {})
    mode = {"ANY": "required", "NONE": "none"}.get(config.get("mode"), "auto")
    request.tool_choice = f"tool:{names[0]}" if (names := config.get("allowedFunctionNames")) else mode
    request.max_tokens = body.get("generationConfig", {}).get("maxOutputTokens")
    for content in body["contents"]:
        for part in content["parts"]:
            if "thoughtSignature" in part:
                request.signatures.append(part["thoughtSignature"])
            if call := part.get("functionCall"):
                request.calls.append(ToolCall(call["name"], call.get("args", {}), call.get("id")))
            elif result := part.get("functionResponse"):
                _add_result(request, result.get("id"), "".join(map(str, result["response"].values())))
            elif not part.get("thought"):
                _add_text(request, content["role"], part.get("text", ""))


def _write_google(request, answer, cut):
    def chunk(parts, **more):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0} | more
        return {"candidates": [candidate], "modelVersion": request.model, "responseId": "r1"}

    parts = [{"text": piece} for piece in _pieces(answer.text)]
    # Google sends a call whole or not at all.
    for call in answer.calls[:-1] if cut else answer.calls:
        parts.append({"functionCall": {"name": call.name, "args": json.loads(call.arguments), "id": call.id}})
    if answer.thinking:
        signed = [part | {"thoughtSignature": answer.signature} for part in parts[:1]]
        parts = [{"text": answer.thinking, "thought": True}, *signed, *parts[1:]]
    end = chunk([{"text": ""}], finishReason="MAX_TOKENS" if cut else "STOP")
    if answer.report_usage:
        usage = {"promptTokenCount": request.input_tokens, "candidatesTokenCount": request.output_tokens}
        end["usageMetadata"] = usage | {"totalTokenCount": sum(usage.values())}
    return [chunk([part]) for part in parts], [end]


PROTOCOLS = {
    "responses": (r"/v1/responses$", _read_responses, _write_responses),
    "chat": (r"/v1/chat/completions$", _read_chat, _write_chat),
    "groq": (r"/openai/v1/chat/completions$", _read_chat, _write_chat),
    "anthropic": (r"/v1/messages(\?|$)", _read_anthropic, _write_anthropic),
    "google": (r"/v1beta/models/.+:streamGenerateContent", _read_google, _write_google),
}
