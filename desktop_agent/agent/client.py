"""Getting one usable reply: the prompt is fitted to the context, and a failed reply is retried."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from desktop_agent.agent.context.budget import fit_prompt
from desktop_agent.core.errors import BadReplyError, ContextFullError, ModelError
from desktop_agent.core.events import Emit, StatusEvent
from desktop_agent.core.messages import Message, Model, ModelCapabilities, Prompt, Reply, Usage
from desktop_agent.models.stream_filter import ENDLESS_REPLY, StreamFilter

_MAX_ATTEMPTS = 3
_CONTEXT_SHRINK_FACTOR = 0.7
_CONTEXT_MARGIN_TOKENS = 8
_MAX_CHARS_PER_TOKEN = 10


class PromptFormat(Protocol):
    """How a history becomes a prompt, and a raw reply becomes text and calls."""

    hidden_markers: tuple[str, ...]  # streamed text is withheld from the first of these on

    def build_prompt(self, history: Sequence[Message], attempt: int) -> Prompt: ...

    def parse_reply(self, reply: Reply) -> Reply: ...


class ModelClient:
    def __init__(
        self, model: Model, capabilities: ModelCapabilities, emit: Emit, count_usage: Callable[[Usage], None]
    ) -> None:
        self.capabilities = capabilities
        self._model = model
        self._emit = emit
        self._count_usage = count_usage

    async def send_prompt(self, prompt: Prompt) -> Reply:
        """One query, with nothing streamed to the user."""
        reply = await self._model.reply(prompt, lambda kind, text: None)
        self._count_usage(reply.usage)
        return reply

    async def query_model(self, prompt_format: PromptFormat, history: Sequence[Message], attempt: int = 0) -> Reply:
        failure_count = 0
        context_share = 1.0
        while True:
            prompt = await asyncio.to_thread(
                self._fit_prompt, prompt_format, history, attempt + failure_count, context_share
            )
            try:
                return await self._stream_reply(prompt_format, prompt)
            except ContextFullError:
                if not self._widen_context():
                    context_share *= _CONTEXT_SHRINK_FACTOR
            except BadReplyError as error:
                failure_count += 1
                if failure_count == _MAX_ATTEMPTS:
                    raise
                if error.retry_delay_seconds:
                    self._emit(StatusEvent("Waiting to try again", "retry"))
                await asyncio.sleep(max(error.retry_delay_seconds, 0.2 * failure_count))
            self._emit(StatusEvent("Trying again", "retry"))

    async def _stream_reply(self, prompt_format: PromptFormat, prompt: Prompt) -> Reply:
        stream = StreamFilter(prompt_format.hidden_markers, self._emit, prompt.max_tokens * _MAX_CHARS_PER_TOKEN)
        raw = await self._model.reply(prompt, stream.feed_chunk)
        self._count_usage(raw.usage)
        if raw.cut_off:
            token_count = raw.usage.input_tokens + raw.usage.output_tokens
            if token_count >= self.capabilities.context_size - _CONTEXT_MARGIN_TOKENS:
                raise ContextFullError
            raise BadReplyError(ENDLESS_REPLY)
        reply = prompt_format.parse_reply(raw)
        if not reply.text and not reply.calls:
            raise BadReplyError("The model's reply was empty. Try again, or choose another model.")
        stream.flush_text(reply.text)
        return reply

    def _fit_prompt(
        self, prompt_format: PromptFormat, history: Sequence[Message], attempt: int, context_share: float
    ) -> Prompt:
        while True:
            size = self.capabilities.context_size
            max_tokens = (size - min(1024, size // 8)) * context_share
            if prompt := fit_prompt(history, lambda version: prompt_format.build_prompt(version, attempt), max_tokens):
                return prompt
            if not self._widen_context():
                raise ModelError(
                    f"This request does not fit in the {size:,} tokens that {self.capabilities.name} can hold here. "
                    "Shorten it, put the long text in a file, or choose a model with a longer context."
                )

    def _widen_context(self) -> bool:
        if size := self._model.widen():
            self.capabilities = replace(self.capabilities, context_size=size)
        return bool(size)
