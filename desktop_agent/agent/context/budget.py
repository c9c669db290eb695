"""Fitting a history into the model's context. The current request and its call-result pairs are never dropped."""

import json
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from desktop_agent.core.formatting import truncate_middle
from desktop_agent.core.messages import Message, Prompt

_TOKENS_PER_IMAGE = 1500
_SUMMARY_BATCH_SIZE = 8  # Old tasks are summarised in batches, so that the prompt's start lasts several turns.
_SHORT_CHARS = 400
_LAST_RESORT_CHARS = (2000, _SHORT_CHARS, 100)


def estimate_tokens(prompt: Prompt) -> int:
    """An upper estimate. Ollama cannot count tokens, and rejects a prompt that is too long."""
    texts = [json.dumps(prompt.tools)]
    for message in prompt.messages:
        texts.append(message.content + "".join(json.dumps(call.args, default=repr) for call in message.calls))
    image_count = sum(len(message.images) for message in prompt.messages)
    return sum(len(text.encode(errors="replace")) // 3 + 5 for text in texts) + _TOKENS_PER_IMAGE * image_count


def fit_prompt(
    history: Sequence[Message], render: Callable[[Sequence[Message]], Prompt], max_tokens: float
) -> Prompt | None:
    """The prompt that drops the least of `history` and fits in `max_tokens`, if there is one."""

    def try_render(version: Sequence[Message]) -> Prompt | None:
        prompt = render(version)
        return prompt if estimate_tokens(prompt) <= max_tokens else None

    if prompt := try_render(history):
        return prompt
    starts = [index for index, message in enumerate(history) if message.role == "user"]
    current = history[starts[-1] if starts else 0 :]
    past = [_shorten_message(message, _SHORT_CHARS) for message in history[: len(history) - len(current)]]
    shortened = [
        _shorten_message(message, _SHORT_CHARS) if message.role in ("tool", "note") else message
        for message in current[:-1]
    ]
    shortened += current[-1:]
    task_counts = (*range(_SUMMARY_BATCH_SIZE, len(starts) - 2, _SUMMARY_BATCH_SIZE), len(starts) - 2, len(starts) - 1)
    cuts = [starts[count] for count in task_counts if count > 0]

    @cache
    def try_level(level: int) -> Prompt | None:
        if level <= 1:
            return try_render([*past, *(shortened if level else current)])
        cut = cuts[level - 2]
        return try_render([_summarise_messages(past[:cut]), *past[cut:], *shortened])

    levels = range(2 + len(cuts))  # Each level is shorter than the one before, so bisection applies.
    if (level := bisect_left(levels, 1, key=lambda level: bool(try_level(level)))) in levels:
        return try_level(level)
    versions = (
        [item if item.role == "user" and limit > _SHORT_CHARS else _shorten_message(item, limit) for item in current]
        for limit in _LAST_RESORT_CHARS
    )
    return next(filter(None, map(try_render, versions)), None)


def _shorten_message(message: Message, max_chars: int) -> Message:
    if message.role == "user" or message.images:
        return replace(message, context="", images=())
    calls = []
    for call in message.calls:
        args = {
            key: truncate_middle(value, max_chars * 2) if isinstance(value, str) else value
            for key, value in call.args.items()
        }
        calls.append(replace(call, args=args))
    content = truncate_middle(message.content, max_chars if message.role == "tool" else max_chars * 4)
    return replace(message, content=content, calls=tuple(calls))


def _summarise_messages(messages: Sequence[Message]) -> Message:
    """Done in code, since a summary by the model would cost a minute on a laptop and evict its cache."""
    lines = [
        f"{'You' if message.role == 'assistant' else message.role.title()}: {' '.join(message.content.split())[:160]}"
        for message in messages
        if message.role != "tool" and not message.calls
    ]
    return Message("note", "Earlier in this chat, in short:\n" + truncate_middle("\n".join(lines), 2500))
