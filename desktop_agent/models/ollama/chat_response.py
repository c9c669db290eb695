"""Assembles a `Reply` from the chunks that /api/chat streams."""

import math
from dataclasses import replace

from desktop_agent.core.errors import BadReplyError
from desktop_agent.core.messages import Call, Json, OnChunk, Prompt, Reply, Token, Usage
from desktop_agent.models.calls import make_call

TRUNCATED_REPLY_MESSAGE = "The reply was cut short. Check that Ollama is running and has enough memory."
_CLOSING_THINK_TAG = "</think>"
_REPLACEMENT_CHARACTER = "\ufffd"


class ReplyBuilder:
    def __init__(self, prompt: Prompt, on_chunk: OnChunk) -> None:
        self.final_chunk: Json = {}
        self._prompt = prompt
        self._on_chunk = on_chunk
        self._text = ""
        self._emitted_length = 0
        self._thinking: list[str] = []
        self._calls: list[Call] = []
        self._tokens: list[Token] = []
        self._chunk_count = 0
        self._has_leaked_thinking = False
        self._reached_stop_string = False

    @property
    def has_thinking(self) -> bool:
        return bool(self._thinking) or self._has_leaked_thinking

    @property
    def has_emitted_text(self) -> bool:
        return self._emitted_length > 0

    def add_chunk(self, chunk: Json) -> bool:
        """Return whether to continue reading the stream."""
        message = chunk.get("message") or {}
        content = message.get("content") or ""
        self._chunk_count += 1
        if thinking := message.get("thinking"):
            self._thinking.append(thinking)
            self._on_chunk("thinking", thinking)
        for tool_call in message.get("tool_calls") or []:
            function = tool_call.get("function") or {}
            self._calls.append(make_call(function.get("name"), function.get("arguments"), tool_call.get("id")))
        self._add_logprobs(chunk.get("logprobs") or [], content)
        if content:
            self._add_content(content)
        if chunk.get("done"):
            self.final_chunk = chunk
        return not self._reached_stop_string

    def build_reply(self) -> Reply:
        if not (self.final_chunk or self._reached_stop_string):
            raise BadReplyError(TRUNCATED_REPLY_MESSAGE)
        self._emit_text(len(self._text))
        text = self._text
        tokens = self._tokens if self._has_complete_logprobs() else []
        if not self._prompt.schema and (answer := _strip_leaked_thinking(text)) != text:
            self._has_leaked_thinking = True
            text = answer
            tokens = []
        if self._prompt.max_tokens == 1 and tokens:  # a model that always thinks gets a larger `num_predict`
            tokens = tokens[:1]
            text = tokens[0].text
        usage = Usage(
            self.final_chunk.get("prompt_eval_count", 0), self.final_chunk.get("eval_count", self._chunk_count)
        )
        cut_off = self.final_chunk.get("done_reason") == "length" and not self._reached_stop_string
        state = {"ollama_thinking": "".join(self._thinking)} if self._calls and self._thinking else {}
        reply = Reply(text, tuple(self._calls), usage, cut_off, state=state)
        if not tokens:
            return reply
        confidence = math.prod(token.probability for token in tokens)
        return replace(reply, confidence=confidence, choices=tokens[0].alternatives, tokens=tuple(tokens))

    def _add_logprobs(self, logprobs: list[Json], content: str) -> None:
        if self._thinking and not (self._text or content):
            self._tokens.clear()  # thinking and its delimiters are not part of the answer
            return
        texts = [entry.get("token", "") for entry in logprobs]
        joined = "".join(texts)
        if _REPLACEMENT_CHARACTER in joined and _keep_ascii(joined) == _keep_ascii(content):
            texts = [content, *[""] * (len(texts) - 1)]  # the tokens split a multi-byte character
        for text, entry in zip(texts, logprobs, strict=True):
            alternatives = {top["token"]: math.exp(top["logprob"]) for top in entry.get("top_logprobs") or []}
            self._tokens.append(Token(text, math.exp(entry.get("logprob", 0)), alternatives))

    def _has_complete_logprobs(self) -> bool:
        """Servers omit the logprobs of speculatively decoded tokens, and of tokens that they held back."""
        return self._text in "".join(token.text for token in self._tokens)

    def _add_content(self, content: str) -> None:
        """Stop strings are also applied here, because the MLX runner ignores them."""
        self._text += content
        pending = self._text[self._emitted_length :]
        if indexes := [pending.index(stop) for stop in self._prompt.stop if stop in pending]:
            self._text = self._text[: self._emitted_length + min(indexes)]
            self._reached_stop_string = True
            return
        prefix_lengths = [
            length for stop in self._prompt.stop for length in range(1, len(stop)) if pending.endswith(stop[:length])
        ]
        self._emit_text(len(self._text) - max(prefix_lengths, default=0))

    def _emit_text(self, end: int) -> None:
        if text := self._text[self._emitted_length : end]:
            self._emitted_length = end
            self._on_chunk("text", text)


def _strip_leaked_thinking(text: str) -> str:
    """A template that opens the thinking block itself leaves only the closing tag in the content."""
    before, tag, after = text.partition(_CLOSING_THINK_TAG)
    is_quoted = before.count("`") % 2 == 1 or before.endswith(('"', "'"))
    if not tag or "<think>" in before or is_quoted:
        return text
    return after.lstrip()


def _keep_ascii(text: str) -> bytes:
    return text.encode("ascii", errors="ignore")
