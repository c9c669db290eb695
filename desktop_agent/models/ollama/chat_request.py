"""The body of a POST to /api/chat."""

import json
from collections.abc import Sequence

from desktop_agent.core.messages import Json, Message, Prompt
from desktop_agent.models.images import encode_images
from desktop_agent.models.ollama.metadata import ModelMetadata

THINKING_TOKEN_BUDGET = 2048
_TOP_LOGPROB_COUNT = 12
_MAX_WARM_UP_TOKENS = 16  # the text of so short a reply is not used: it warms the cache or measures the speed
# Code, JSON and file names repeat tokens, so any repetition penalty corrupts them.
_NO_PENALTIES = {"repeat_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}


def build_request(prompt: Prompt, model: ModelMetadata, context_size: int) -> Json:
    """This blocks while it reads images."""
    request: Json = {
        "model": model.request_name,
        "messages": _serialize_messages(prompt.messages, has_vision="vision" in model.capabilities),
        "options": {"num_ctx": context_size} | _build_sampling_options(prompt, model),
        "truncate": False,
        "shift": False,
        "keep_alive": "30m",
    }
    if (think := _choose_thinking(prompt, model)) is not None:
        request["think"] = think
    if prompt.weigh:
        request["logprobs"] = True
        if prompt.max_tokens == 1 or prompt.needs_alternatives:
            request["top_logprobs"] = _TOP_LOGPROB_COUNT
    if prompt.schema:
        request["format"] = prompt.schema
        if model.ignores_format and think is False:
            schema = json.dumps(prompt.schema, ensure_ascii=False)
            request["messages"][-1]["content"] += f"\n\nReply with only a JSON value of this schema: {schema}"
    if prompt.tools:
        request["tools"] = list(prompt.tools)
    return request


def _choose_thinking(prompt: Prompt, model: ModelMetadata) -> bool | str | None:
    """None omits the field, which enables thinking. Local models think as little as they can."""
    if model.is_remote and prompt.think:
        return None
    if model.has_thinking_levels:
        return "low"
    return model.always_thinks


def _build_sampling_options(prompt: Prompt, model: ModelMetadata) -> Json:
    options: Json = {"num_predict": prompt.max_tokens}
    needs_answer = prompt.weigh or prompt.schema or prompt.max_tokens > _MAX_WARM_UP_TOKENS
    if model.always_thinks and needs_answer:
        options["num_predict"] += THINKING_TOKEN_BUDGET
    if prompt.temperature is not None:
        options["temperature"] = prompt.temperature
    if prompt.temperature is not None or prompt.schema or prompt.tools:
        options |= _NO_PENALTIES
    if prompt.stop and not model.always_thinks:  # the server would also match a stop string inside the thinking
        options["stop"] = list(prompt.stop)
    return options


def _serialize_messages(messages: Sequence[Message], *, has_vision: bool) -> list[Json]:
    last_user_index = max((index for index, message in enumerate(messages) if message.role == "user"), default=-1)
    serialized = []
    for index, message in enumerate(messages):
        text, images = encode_images(message, has_vision)
        entry: Json = {"role": message.role, "content": text}
        if images:
            entry["images"] = images
        if index > last_user_index and (thinking := message.state.get("ollama_thinking")):
            entry["thinking"] = thinking
        if message.calls:
            entry["tool_calls"] = [
                {"id": call.id, "function": {"name": call.name, "arguments": call.args}} for call in message.calls
            ]
        if message.answers:
            entry |= {"tool_name": message.answers.name, "tool_call_id": message.answers.id}
        serialized.append(entry)
    return serialized
