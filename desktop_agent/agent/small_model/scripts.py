"""The prompt format for requests that no plan covers: small models write short Python better than JSON calls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from desktop_agent.agent.strategy import strip_thinking
from desktop_agent.agent.tool_selection import run_script
from desktop_agent.core.messages import NO_OUTPUT, Call, Example, Message, Prompt, Reply
from desktop_agent.models.calls import parse_text_calls
from desktop_agent.tools.base import Tool

_CODE_BLOCK = re.compile(r"```(python3?|py)?[ \t]*\n(.*?)(?:\n```(?:\s|$)|\Z)", re.DOTALL)
_RETRY_TEMPERATURE = 0.6
_MAX_TOKENS = 1536
_RULES = (
    "From here on, do each task. To change files or to calculate, reply with one short ```python block, which runs at"
    " once. If the answer is in front of you, or it cannot be done, reply in words. Ready to use, with no import:"
)


class ScriptFormat:
    hidden_markers: tuple[str, ...] = ("<tool_call>", "```")

    def __init__(
        self,
        prefix: Sequence[Message],
        tools: dict[str, Tool],
        functions: Sequence[str],
        examples: Sequence[Example],
        notes: str = "",
    ) -> None:
        """`functions` has one line for each function that is shown. Without any, the model only chats."""
        self._tools = tools
        self._function_names = [line.partition("(")[0] for line in functions]
        self._prefix = list(prefix)
        if functions:
            self._prefix.append(Message("note", "\n".join([_RULES, *functions])))
            self._prefix += [message for example in examples for message in _play_example(example)]
        if notes:
            self._prefix.append(Message("note", notes))
        self._prefix_length = len(prefix)

    def build_prompt(self, history: Sequence[Message], attempt: int) -> Prompt:
        turns = map(self._render_message, [*self._prefix[self._prefix_length :], *self._hide_plans(history)])
        # Some chat templates require that the roles alternate.
        merged = [_merge_messages(list(run)) for _, run in groupby(turns, lambda message: message.role)]
        return Prompt(
            [*self._prefix[: self._prefix_length], *merged],
            max_tokens=_MAX_TOKENS,
            temperature=_RETRY_TEMPERATURE if attempt else 0,
            stop=["\n```\n", "\n``` "],
            think=False,
            weigh=True,
        )

    def parse_reply(self, reply: Reply) -> Reply:
        text, rescued_calls = parse_text_calls(strip_thinking(reply.text), self._tools)
        if calls := reply.calls or rescued_calls:
            return replace(reply, text=text.strip(), calls=calls)
        block = _CODE_BLOCK.search(text)
        code = ""
        if self._function_names and block and (block[1] or re.search(r"\w\(", block[2])):
            code = block[2].strip("\n")
        elif re.match(rf"\s*({'|'.join(['print', *self._function_names])})\(.*\)\s*$", text, re.DOTALL):
            code = text.strip()
        return (
            replace(reply, text="", calls=(Call(run_script.name, {"code": code}),))
            if code
            else replace(reply, text=text.strip())
        )

    def _hide_plans(self, history: Sequence[Message]) -> Iterator[Message]:
        """Show only the results of earlier tasks' plans: a model that sees their calls as code imitates them."""
        shown_names = {run_script.name, "execute_code", *self._function_names}
        task_start = max((index for index, message in enumerate(history) if message.role == "user"), default=0)
        for message in history[:task_start]:
            if message.answers and message.answers.name not in shown_names:
                yield Message("assistant", "Done." if message.content == NO_OUTPUT else message.content)
            elif not any(call.name not in shown_names for call in message.calls):
                yield message
        yield from history[task_start:]

    def _render_message(self, message: Message) -> Message:
        if message.role == "user":
            text = (
                f"{message.context}\nTask: {message.content}\n(Reply with code, or in a sentence.)".strip()
                if self._function_names
                else f"{message.content}\n(Reply in words.)"
            )
            return Message("user", text, images=message.images)
        if message.calls:
            return Message("assistant", "```python\n" + "\n".join(map(_to_code, message.calls)) + "\n```")
        if message.role == "tool":
            return Message("user", f"Output:\n{message.content}")
        return Message("user", message.content, images=message.images) if message.role == "note" else message


def _play_example(example: Example) -> list[Message]:
    call = Call(run_script.name, {"code": example.code})
    messages = [Message("user", example.request, context=example.context)]
    if example.code:
        messages.append(Message("assistant", "", (call,)))
    if example.output:
        messages.append(Message("tool", example.output, answers=call))
    if example.answer:
        messages.append(Message("assistant", example.answer))
    return messages


def _merge_messages(messages: list[Message]) -> Message:
    images = tuple(image for message in messages for image in message.images)
    return Message(messages[0].role, "\n\n".join(message.content for message in messages), images=images)


def _to_code(call: Call) -> str:
    if call.name in (run_script.name, "execute_code"):
        return str(call.args.get("code"))
    return f"print({call.name}({', '.join(f'{name}={value!r}' for name, value in call.args.items())}))"
