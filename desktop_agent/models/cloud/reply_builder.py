"""Assemble a reply from streamed chunks in OpenAI's chat format."""

from dataclasses import dataclass

from desktop_agent.core.messages import Json, OnChunk

# Streamed `reasoning_details` entries of these types are fragments; the value is the field that is concatenated.
_FRAGMENT_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}


@dataclass
class PartialCall:
    id: str = ""
    name: str = ""
    arguments: str = ""


class ReplyBuilder:
    def __init__(self, on_chunk: OnChunk) -> None:
        self.calls: list[PartialCall] = []
        self.usage: Json = {}
        self.finish_reason = ""
        self._on_chunk = on_chunk
        self._text_parts: list[str] = []
        self._calls_by_index: dict[int, PartialCall] = {}
        self._thinking_blocks: list[Json] = []
        self._unsigned_thinking: list[str] = []
        self._reasoning_details: list[Json] = []

    @property
    def text(self) -> str:
        return "".join(self._text_parts)

    @property
    def reasoning(self) -> Json:
        """The message fields that the provider expects back with this reply."""
        fields = {"thinking_blocks": self._thinking_blocks, "reasoning_details": self._reasoning_details}
        return {name: value for name, value in fields.items() if value}

    def add_chunk(self, chunk: Json) -> None:
        self.usage = chunk.get("usage") or self.usage
        for choice in chunk.get("choices") or []:
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            self._add_delta(choice.get("delta") or {})

    def _add_delta(self, delta: Json) -> None:
        if delta.get("reasoning_content"):
            self._on_chunk("thinking", delta["reasoning_content"])
        if delta.get("content"):
            self._text_parts.append(delta["content"])
            self._on_chunk("text", delta["content"])
        for block in delta.get("thinking_blocks") or []:
            self._add_thinking_block(block)
        for detail in delta.get("reasoning_details") or []:
            self._add_reasoning_detail(detail)
        for fragment in delta.get("tool_calls") or []:
            self._add_call_fragment(fragment)

    def _add_thinking_block(self, block: Json) -> None:
        if block.get("type") != "thinking":
            self._thinking_blocks.append(block)
        elif block.get("signature"):
            text = "".join(self._unsigned_thinking) or block.get("thinking") or ""
            self._thinking_blocks.append(block | {"thinking": text})
            self._unsigned_thinking = []
        else:
            self._unsigned_thinking.append(block.get("thinking") or "")

    def _add_reasoning_detail(self, detail: Json) -> None:
        field = _FRAGMENT_FIELDS.get(detail.get("type", ""))
        previous = self._reasoning_details[-1] if self._reasoning_details else {}
        is_same_block = all(previous.get(key) == detail.get(key) for key in ("type", "index"))
        if field and is_same_block and not previous.get("signature"):
            text = (previous.get(field) or "") + (detail.get(field) or "")
            previous.update({key: value for key, value in detail.items() if value}, **{field: text})
        else:
            self._reasoning_details.append(dict(detail))

    def _add_call_fragment(self, fragment: Json) -> None:
        index = fragment.get("index") or 0
        call_id = fragment.get("id") or ""
        function = fragment.get("function") or {}
        call = self._calls_by_index.get(index)
        # Some servers give every call the index 0, so a new id with a name also starts a call.
        if call is None or (call_id and call.id not in ("", call_id) and function.get("name")):
            call = PartialCall()
            self._calls_by_index[index] = call
            self.calls.append(call)
        call.id = call.id or call_id
        call.name = call.name or function.get("name") or ""
        call.arguments += function.get("arguments") or ""
