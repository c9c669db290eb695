"""Requests that only make sense together with the previous one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from desktop_agent.agent.small_model.plans.base import PlanInput
from desktop_agent.core.messages import Call, Message
from desktop_agent.operators.name_matching import find_file_names

_REWORDING = "Rewrite the second message so that it can be understood without the first. Reply with only that."
_FOLLOW_UP_ODDS = 10  # after a task, compared with the classifier's training data


@dataclass(frozen=True)
class PreviousTask:
    request: str
    calls: tuple[Call, ...]
    answer: str = ""


def find_previous_task(history: Sequence[Message]) -> PreviousTask | None:
    """The task before the one that `history` ends with. A note with a `context` holds its completed request."""
    starts = [index for index, message in enumerate(history) if message.role == "user"]
    if len(starts) <= 1:
        return None
    request, *messages = history[starts[-2] : starts[-1]]
    completed = [message.context for message in messages if message.role == "note" and message.context]
    calls = tuple(call for message in messages for call in message.calls)
    outputs = [message.content for message in messages if message.role != "note" and message.content]
    return PreviousTask(completed[-1] if completed else request.content, calls, "".join(outputs[-1:])[:200])


async def is_follow_up(job: PlanInput, previous: PreviousTask) -> bool:
    options = {"yes": "a correction or continuation of the previous task", "no": "a separate task"}
    prior = job.intent["dependent"]
    prior = {"yes": prior["yes"] * (1 if job.request.named_files else _FOLLOW_UP_ODDS), "no": prior["no"]}
    return (
        await job.choose_option("this task is", options, prior, context=f"Previous task: {previous.request}") == "yes"
    )


async def complete_request(job: PlanInput, previous: PreviousTask) -> str:
    """The request with what it leaves unsaid. A rewording must keep a word that only the new request has."""
    messages = f'First message: "{previous.request}"\nReply: {previous.answer}\nSecond message: "{job.text}"'
    prompt = f"{messages}\n\n{_REWORDING}"
    text = (await job.operators.inference.write([prompt], max_tokens=80)).text.strip().strip('"')
    words, new_words, old_words = (
        set(re.findall(r"\w+", item.casefold())) for item in (text, job.text, previous.request)
    )
    is_complete = words - new_words and (words & (new_words - old_words) or new_words <= old_words)
    has_invented_name = not all(name in messages for name in find_file_names(text))
    return (
        text
        if is_complete and not has_invented_name
        else f"{previous.request}\nNow the same for this instead: {job.text}"
    )
