"""A loopback server that speaks OpenAI's, Anthropic's and Gemini's streaming protocols."""

import json

from tests.support.fake_ollama import LoopbackServer

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}


def _format_event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


def build_delta(finish=None, **fields):
    choice = {"index": 0, "delta": fields, "finish_reason": finish}
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}


def build_openai_reply(*deltas, finish="stop"):
    return [*deltas, build_delta(finish), build_delta() | {"choices": [], "usage": USAGE}, b"data: [DONE]\n\n"]


def build_text_reply(*fragments):
    return build_openai_reply(*(build_delta(content=fragment) for fragment in fragments))


def call_pieces(name, arguments, index=0, call_id="call_1", size=5):
    text = json.dumps(arguments)
    first = {"index": index, "id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
    rest = [{"index": index, "function": {"arguments": text[n : n + size]}} for n in range(0, len(text), size)]
    return [build_delta(tool_calls=[fragment]) for fragment in (first, *rest)]


def build_anthropic_reply(text="", thinking=(), call=None):
    blocks = []
    if thinking:
        fragments = [{"type": "thinking_delta", "thinking": fragment} for fragment in thinking]
        blocks.append(
            ({"type": "thinking", "thinking": ""}, [*fragments, {"type": "signature_delta", "signature": "SIG"}])
        )
    if text:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": text}]))
    if call:
        start = {"type": "tool_use", "id": "toolu_1", "name": call[0], "input": {}}
        blocks.append((start, [{"type": "input_json_delta", "partial_json": json.dumps(call[1])}]))
    usage = {"input_tokens": 1000, "output_tokens": 1}
    events = [{"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], "usage": usage}}]
    for index, (start, fragments) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": fragment} for fragment in fragments]
        events.append({"type": "content_block_stop", "index": index})
    terminal_event = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        *events,
        {"type": "message_delta", "delta": terminal_event, "usage": {"output_tokens": 100}},
        {"type": "message_stop"},
    ]


def build_responses_reply(text="", call=None):
    """OpenAI's newer protocol, which litellm picks for its reasoning models."""
    if call:
        item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": call[0], "arguments": ""}
        fragment = {"type": "response.function_call_arguments.delta", "delta": json.dumps(call[1])}
        done = item | {"arguments": fragment["delta"], "status": "completed"}
    else:
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        fragment = {"type": "response.output_text.delta", "content_index": 0, "delta": text}
        done = item | {"content": [{"type": "output_text", "text": text, "annotations": []}], "status": "completed"}
    complete = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": []}
    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    return [
        {"type": "response.created", "response": complete | {"status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        fragment | {"item_id": item["id"], "output_index": 0},
        {"type": "response.output_item.done", "output_index": 0, "item": done},
        {
            "type": "response.completed",
            "response": complete | {"status": "completed", "output": [done], "usage": usage},
        },
    ]


def build_gemini_reply(part):
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100, "totalTokenCount": 1100}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def _merge_chunks(events):
    """The response to a request without `stream`."""
    choices = [choice for event in events if isinstance(event, dict) for choice in event["choices"]]
    message = {"role": "assistant", "content": "".join(choice["delta"].get("content", "") for choice in choices)}
    choice = {"index": 0, "message": message, "finish_reason": choices[-1]["finish_reason"]}
    return build_delta() | {"object": "chat.completion", "choices": [choice], "usage": USAGE}


class FakeCloud(LoopbackServer):
    """A reply is a list of events, (status, error, *headers), or a function that gives either. The last repeats."""

    def __init__(self):
        super().__init__()
        self.url = f"http://{self.host}"
        self.replies = [build_text_reply("ok")]
        self.chats = []
        self.listing = 200, {"data": [{"id": "chat-b"}, {"id": "text-embedding-3"}, {"id": "chat-a"}]}

    def handle_api_request(self, path, body, headers):
        if body is None:
            return self.listing[0], [self.listing[1]]
        self.chats.append(body)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = reply() if callable(reply) else reply
        if isinstance(reply, tuple):
            error = reply[1] if isinstance(reply[1], dict) else {"message": reply[1]}
            return reply[0], [{"error": error}], ("Content-Type", "application/json"), *reply[2:]
        if path.endswith("/chat/completions") and not body.get("stream"):
            return 200, [_merge_chunks(reply)], ("Content-Type", "application/json")
        events = (event if isinstance(event, bytes) else _format_event(event) for event in reply)
        return 200, events, ("Content-Type", "text/event-stream")
