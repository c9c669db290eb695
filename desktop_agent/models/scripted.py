"""A model that returns predefined replies, for tests and examples."""

import json
from typing import Any

from desktop_agent.core.errors import ModelError
from desktop_agent.core.messages import Call, Json, ModelCapabilities, OnChunk, Prompt, Reply, Usage


def call(tool: str, /, **args: Any) -> Call:
    return Call(tool, args)


class ScriptedModel:
    """Each reply is a text, a dict (sent as JSON text), a call, a list of calls, or an exception to raise."""

    def __init__(
        self,
        *replies: str | Json | Call | list[Call] | Exception,
        capable: bool = True,
        context_size: int = 32768,
        intent: str = "",
        sees: bool = False,
    ) -> None:
        self.replies = list(replies)
        self.intent = intent
        self.prompts: list[Prompt] = []
        self._capabilities = ModelCapabilities("scripted", capable, context_size, sees=sees)

    @property
    def last_result(self) -> str:
        """The content of the last message in the last prompt."""
        return self.prompts[-1].messages[-1].content

    async def prepare(self) -> ModelCapabilities:
        return self._capabilities

    def widen(self) -> int | None:
        return None

    async def reply(self, prompt: Prompt, on_chunk: OnChunk) -> Reply:
        if prompt.max_tokens == 1 and not prompt.schema:  # a warm-up or an intent classification
            return Reply(self.intent)
        self.prompts.append(prompt)
        if not self.replies:
            raise ModelError("The scripted model has no replies left.")
        reply = self.replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, dict):
            reply = json.dumps(reply, ensure_ascii=False)
        if isinstance(reply, str):
            on_chunk("text", reply)
            return Reply(reply, usage=Usage(1, 1), confidence=1)
        return Reply("", tuple(reply) if isinstance(reply, list) else (reply,), Usage(1, 1), confidence=1)
