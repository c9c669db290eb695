"""Translate a `Prompt` into the keyword arguments of `litellm.acompletion`."""

import hashlib
import json
from dataclasses import dataclass

from desktop_agent.core.messages import Json, Message, Prompt
from desktop_agent.models.cloud.providers import Provider
from desktop_agent.models.images import encode_images

_REASONING_FIELDS = ("thinking_blocks", "reasoning_details")
_OPENAI_ROUTES = ("openai", "azure")
_REASONING_HEADROOM_TOKENS = 2048  # hidden reasoning counts against the output limit, and cannot always be disabled


@dataclass(frozen=True)
class Target:
    """The model that a request goes to."""

    provider: Provider
    route: str  # the litellm provider whose protocol the server speaks
    name: str
    metadata: Json  # in the format of litellm's model table; empty for an unknown model
    supports_vision: bool


@dataclass(frozen=True)
class Workarounds:
    """Changes to a request that the server's earlier rejections call for."""

    dropped_parameters: frozenset[str] = frozenset()
    stale_reasoning: frozenset[str] = frozenset()  # values of `get_reasoning_digest`
    uses_max_completion_tokens: bool = False
    max_output_tokens: int | None = None


def build_request(prompt: Prompt, target: Target, workarounds: Workarounds) -> Json:
    request: Json = {
        "model": f"{target.route}/{target.name}",
        "custom_llm_provider": target.route,
        "api_base": target.provider.address or None,  # explicit, so that no environment variable redirects the key
        "messages": [_encode_message(message, target, workarounds) for message in prompt.messages],
        "tools": [_encode_tool(tool, target) for tool in prompt.tools],
        _get_token_limit_name(target, workarounds): _get_token_limit(prompt, target, workarounds),
        "temperature": prompt.temperature,
        "stop": list(prompt.stop),
        "reasoning_effort": _get_reasoning_effort(prompt, target),
        "num_retries": 0,  # the caller retries
        "drop_params": True,
    }
    if target.route in _OPENAI_ROUTES or target.metadata.get("mode") == "responses":
        request["store"] = False  # the Responses API otherwise retains each request for at least 30 days
    if target.route == "anthropic":  # other providers cache prompt prefixes automatically
        request["cache_control_injection_points"] = [{"location": "message", "index": -1}]
    if prompt.schema:
        json_schema = {"name": "reply", "schema": prompt.schema, "strict": True}
        request["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        if target.route == "groq":  # litellm turns off `stream` for this, and `stream_options` is then invalid
            request["additional_drop_params"] = ["stream_options"]
        # Gateways ignore `response_format` for models that lack it, so those also get the schema as text.
        if "response_format" in workarounds.dropped_parameters or not target.metadata.get("supports_response_schema"):
            request["messages"] = _append_schema_instruction(request["messages"], prompt.schema)
    return {
        name: value
        for name, value in request.items()
        if value not in (None, []) and name not in workarounds.dropped_parameters
    }


def get_reasoning_digest(message: Json) -> str | None:
    """Identify the signed reasoning in an encoded message or in a `Message.state`; None if there is none."""
    reasoning = _select_reasoning(message)
    if not reasoning:
        return None
    return hashlib.sha256(json.dumps(reasoning, sort_keys=True).encode()).hexdigest()


def _select_reasoning(message: Json) -> Json:
    return {field: message[field] for field in _REASONING_FIELDS if field in message}


def _get_token_limit_name(target: Target, workarounds: Workarounds) -> str:
    """OpenAI's reasoning models reject `max_tokens`, and some compatible servers ignore its successor."""
    is_openai = target.route == "azure" or (target.route == "openai" and not target.provider.is_custom)
    return "max_completion_tokens" if is_openai or workarounds.uses_max_completion_tokens else "max_tokens"


def _get_token_limit(prompt: Prompt, target: Target, workarounds: Workarounds) -> int:
    limit = prompt.max_tokens
    may_reason = target.metadata.get("supports_reasoning") or not target.metadata
    if may_reason and not prompt.think:
        limit += _REASONING_HEADROOM_TOKENS
    return min(limit, target.metadata.get("max_output_tokens") or limit, workarounds.max_output_tokens or limit)


def _get_reasoning_effort(prompt: Prompt, target: Target) -> str | None:
    if target.provider.is_custom or not target.metadata.get("supports_reasoning"):
        return None
    if prompt.think:
        return "low"
    if target.route == "anthropic":  # extended thinking is opt-in
        return None
    return "none" if target.metadata.get("supports_none_reasoning_effort") else "low"


def _encode_tool(tool: Json, target: Target) -> Json:
    if target.route not in _OPENAI_ROUTES:
        return tool
    # Unless `strict` is false, the Responses API makes every optional parameter required.
    return tool | {"function": tool["function"] | {"strict": False}}


def _encode_message(message: Message, target: Target, workarounds: Workarounds) -> Json:
    text, images = encode_images(message, target.supports_vision)
    text = text.encode(errors="replace").decode()  # a file name may contain lone surrogates
    encoded: Json = {"role": message.role, "content": text}
    if images:
        parts = [{"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{data}"}} for data in images]
        encoded["content"] = [{"type": "text", "text": text}, *parts]
    if message.calls:
        encoded["content"] = text or None
        encoded["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.args)}}
            for call in message.calls
        ]
    if message.answers:
        encoded["tool_call_id"] = message.answers.id
    is_same_model = message.state.get("model") == target.name  # a signature is valid only for the model that made it
    if is_same_model and get_reasoning_digest(message.state) not in workarounds.stale_reasoning:
        encoded |= _select_reasoning(message.state)
    return encoded


def _append_schema_instruction(messages: list[Json], schema: Json) -> list[Json]:
    """Extend the last message: some chat templates reject two user messages in a row."""
    instruction = f"Reply with only a JSON object that matches this schema: {json.dumps(schema, ensure_ascii=False)}"
    *history, last = messages
    if isinstance(last["content"], list):
        return [*history, last | {"content": [*last["content"], {"type": "text", "text": instruction}]}]
    return [*history, last | {"content": f"{last['content']}\n\n{instruction}"}]
