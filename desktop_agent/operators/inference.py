"""Short model queries for operators and planners: constrained by a schema, scored by token probability, cached."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from desktop_agent.core.errors import BadReplyError, ContextFullError, ToolError
from desktop_agent.core.messages import Json, Message, Prompt, Reply, Token
from desktop_agent.storage.reply_cache import ReplyCache

type SendPrompt = Callable[[Prompt], Awaitable[Reply]]

STRING: Json = {"type": "string"}
BOOLEAN: Json = {"type": "boolean"}
SHORT_STRING: Json = STRING | {"maxLength": 60}
CODE_BLOCK = re.compile(r"```(?:(?P<language>[\w.+-]*):? *\n)?(?P<code>.*?)(?:^```|\n```|\Z)", re.DOTALL | re.MULTILINE)
_MAX_ATTEMPTS = 3


def enum_of(values: Sequence[str]) -> Json:
    return {"type": "string", "enum": list(dict.fromkeys(values))}


def list_of(items: Json, max_items: int = 12) -> Json:
    return {"type": "array", "items": items, "maxItems": max_items}


def object_of(properties: Mapping[str, Json]) -> Json:
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }


@dataclass(frozen=True)
class Completion:
    """A reply to a schema. `tokens` is empty if the server reports no probabilities."""

    values: Json
    text: str
    tokens: tuple[Token, ...] = ()

    def __getitem__(self, key: str) -> Any:
        return self.values[key]

    def get_confidence(self, key: str) -> float | None:
        """The probability of the least likely token in the value of `key`, or None if it is unknown."""
        tokens = self._find_value_tokens(key)
        return min((token.probability for token in tokens), default=None)

    def get_distribution(self, key: str, options: Sequence[str]) -> dict[str, float]:
        """The relative probability of each option, read where the chosen value first differs from it."""
        chosen = json.dumps(self.values[key], ensure_ascii=False).strip('"')
        odds = {chosen: 1.0}
        generated = ""
        for token in self._find_value_tokens(key):
            for text, probability in token.alternatives.items():
                start = _strip_syntax(generated + text).casefold()
                rivals = [option for option in options if start and option.casefold().startswith(start)]
                if rivals and chosen not in rivals:
                    odds[rivals[0]] = odds.get(rivals[0], 0) + probability / max(token.probability, 1e-9)
            generated += token.text
        total = sum(odds.values())
        return {option: odds.get(option, 0) / total for option in options}

    def get_probability(self, key: str) -> float:
        """The probability that the boolean `key` is true."""
        return self.get_distribution(key, ["true", "false"])["true"]

    def _find_value_tokens(self, key: str) -> list[Token]:
        text = "".join(token.text for token in self.tokens)
        label = re.search(rf"{re.escape(json.dumps(key, ensure_ascii=False))}\s*:\s*", text)
        if not label:
            return []
        try:
            end = json.JSONDecoder().raw_decode(text, label.end())[1]
        except ValueError:
            return []
        is_string = text[label.end()] == '"'
        first = label.end() + is_string
        last = end - is_string
        tokens = []
        offset = 0
        for token in self.tokens:
            if offset + len(token.text) > first and offset < last:
                tokens.append(token)
            offset += len(token.text)
        return tokens


@dataclass(frozen=True)
class CodeReply:
    code: str
    text: str  # the reply as one closed block, for a further turn
    confidence: float | None  # the probability of the least likely token


class Inference:
    """Every prompt starts with `prefix`, so that a server with one cache slot never has to read it again."""

    def __init__(self, send: SendPrompt, prefix: Sequence[Message], cache: ReplyCache | None, concurrency: int = 1):
        self.concurrency = concurrency
        self._send = send
        self._prefix = prefix
        self._cache = cache

    async def fill(
        self,
        turns: Sequence[str],
        properties: Mapping[str, Json],
        *,
        max_tokens: int = 200,
        temperature: float = 0,
        needs_alternatives: bool = False,
    ) -> Completion:
        """Return an object with `properties`. `turns` alternate between user and assistant, and end with the user.

        `Completion.get_distribution` requires `needs_alternatives`.
        """
        schema = object_of(properties)
        for attempt in range(_MAX_ATTEMPTS):
            prompt = Prompt(
                self._build_messages(turns),
                max_tokens=max_tokens * (attempt + 1),
                temperature=temperature + 0.3 * attempt,
                think=False,
                weigh=True,
                schema=schema,
                needs_alternatives=needs_alternatives,
            )
            reply = await self._query(prompt)
            if (values := _parse_object(reply.text, properties)) is not None:
                return Completion(values, reply.text, reply.tokens)
        raise ToolError(f"The model did not return the fields {', '.join(properties)}. Try another model.")

    async def choose(self, turns: Sequence[str], options: Sequence[str]) -> dict[str, float]:
        """The probability of each likely option as the reply's first word. The rest is that of other words."""
        prompt = Prompt(self._build_messages(turns), max_tokens=1, temperature=0, think=False, weigh=True)
        reply = await self._query(prompt)
        weights: dict[str, float] = {}
        first_tokens = reply.choices or {reply.text: 1}
        for text, probability in first_tokens.items():
            start = text.strip().casefold()
            matches = [option for option in options if len(start) > 1 and option.startswith(start)]
            for option in matches:
                weights[option] = weights.get(option, 0) + probability / len(matches)
        return weights

    async def write(self, turns: Sequence[str], *, max_tokens: int, needs_alternatives: bool = False) -> Reply:
        """Free text. A first line that repeats an example reply of the prefix is dropped."""
        messages = self._build_messages(turns)
        prompt = Prompt(messages, max_tokens=max_tokens, temperature=0, think=False, weigh=True)
        reply = await self._query(replace(prompt, needs_alternatives=needs_alternatives))
        first_line, _, rest = reply.text.partition("\n")
        is_echo = rest.strip() and any(message.content == first_line.strip() for message in self._prefix)
        return replace(reply, text=rest) if is_echo else reply

    async def write_code(self, turns: Sequence[str], *, max_tokens: int = 400, temperature: float = 0) -> CodeReply:
        """The first fenced block of the reply. A model writes better code in a block than in a JSON string."""
        messages = self._build_messages(turns)
        reply = await self._query(
            Prompt(
                messages,
                max_tokens=max_tokens,
                temperature=temperature,
                stop=["\n```\n", "\n``` "],
                think=False,
                weigh=True,
            )
        )
        if reply.cut_off:
            raise ToolError("The model's reply was cut off at its length limit.")
        block = CODE_BLOCK.search(reply.text)
        code = block["code"] if block else reply.text.strip("` \n")
        confidence = min((token.probability for token in reply.tokens), default=None)
        return CodeReply(code, f"```{(block and block['language']) or ''}\n{code}\n```", confidence)

    def _build_messages(self, turns: Sequence[str]) -> list[Message]:
        messages = (Message("assistant" if index % 2 else "user", text) for index, text in enumerate(turns))
        return [*self._prefix, *messages]

    async def _query(self, prompt: Prompt) -> Reply:
        key = json.dumps(asdict(prompt), ensure_ascii=False)
        if self._cache and (cached := await asyncio.to_thread(self._cache.get, key)):
            return cached
        attempt = 1
        while True:
            try:
                reply = await self._send(prompt)
                break
            except ContextFullError as error:
                raise ToolError("The text does not fit in the model's context. Use a smaller part of it.") from error
            except BadReplyError as error:
                if attempt == _MAX_ATTEMPTS:
                    raise
                await asyncio.sleep(max(error.retry_delay_seconds, 0.2 * attempt))
                attempt += 1
        if self._cache and not prompt.temperature:
            await asyncio.to_thread(self._cache.put, key, reply)
        return reply


def pick_best(distribution: Mapping[str, float], default: str) -> str:
    return max(distribution, key=distribution.__getitem__, default=default)


def _strip_syntax(text: str) -> str:
    return text.lstrip(' :"').partition('"')[0]


def _parse_object(text: str, properties: Mapping[str, Json]) -> Json | None:
    """Servers without constrained decoding may wrap the object in prose or return other types."""
    try:
        values = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]
    except ValueError:
        return None
    return values if _conforms(values, object_of(properties)) else None


def _conforms(value: object, schema: Json) -> bool:
    match schema["type"], value:
        case "object", dict() as values:
            return all(key in values and _conforms(values[key], item) for key, item in schema["properties"].items())
        case "array", list() as items:
            return all(_conforms(item, schema["items"]) for item in items)
        case "string", str():
            return value in schema.get("enum", [value])
        case ("boolean", bool()) | ("integer", int()):
            return True
    return False
