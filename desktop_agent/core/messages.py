"""The message, prompt and reply types, and the `Model` protocol."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Json = dict[str, Any]
NO_OUTPUT = "(no output)"  # the content of a tool result that has no text
CORRECTION = "correction"  # the `intent` of a note that says that the user refused or amended a draft


@dataclass(frozen=True)
class Call:
    name: str
    args: Json
    id: str = field(default_factory=lambda: f"call_{secrets.token_hex(4)}")
    problem: str = ""  # the error message if the arguments could not be parsed


@dataclass(frozen=True)
class Message:
    """A `note` is a message from the app. A user message has a `context`, which the app retrieved."""

    role: Literal["system", "user", "assistant", "tool", "note"]
    content: str
    calls: tuple[Call, ...] = ()
    answers: Call | None = None
    context: str = ""
    intent: str = ""
    images: tuple[str, ...] = ()  # paths of downscaled images in the data directory
    state: Json = field(default_factory=dict)  # provider data to replay unchanged, such as signed thinking


@dataclass(frozen=True)
class Example:
    """A complete task, used as a few-shot example."""

    request: str
    intent: str
    context: str
    code: str = ""
    output: str = ""
    answer: str = ""


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0  # US dollars

    def __add__(self, other: Usage) -> Usage:
        input_tokens = self.input_tokens + other.input_tokens
        output_tokens = self.output_tokens + other.output_tokens
        return Usage(input_tokens, output_tokens, self.cost + other.cost)


@dataclass(frozen=True)
class Prompt:
    messages: Sequence[Message]
    tools: Sequence[Json] = ()
    max_tokens: int = 4096
    temperature: float | None = None  # None uses the model's default
    stop: Sequence[str] = ()
    think: bool = True
    weigh: bool = False  # request logprobs, for `Reply.confidence` and `Reply.tokens`
    schema: Json | None = None  # a JSON schema that constrains decoding; never combined with `tools`
    needs_alternatives: bool = False  # with `weigh`, also fill `Token.alternatives`, which slows Ollama's decoding


@dataclass(frozen=True)
class Token:
    """One generated token. `alternatives` maps the most likely tokens at its position to their probabilities."""

    text: str
    probability: float
    alternatives: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[Call, ...] = ()
    usage: Usage = Usage()
    cut_off: bool = False
    confidence: float | None = None  # the chance that the model gave these very tokens, where that is known
    state: Json = field(default_factory=dict)
    choices: Mapping[str, float] = field(default_factory=dict)  # the first token's top alternatives, with probabilities
    tokens: tuple[Token, ...] = ()  # empty unless `Prompt.weigh` is set and the server reports every token


@dataclass(frozen=True)
class ModelCapabilities:
    name: str
    capable: bool  # trusted with native tool calls
    context_size: int
    location: str = "on this computer"
    sees: bool = False  # accepts images
    cloud: str = ""  # the company or server that receives the chat, if it is not the user's own
    splits_spaces: bool = False  # the server tokenizes a space before punctuation differently from training
    on_other_host: bool = False  # the server is another computer of the user's, such as Ollama on the LAN
    read_speed: float | None = None  # measured prompt tokens per second, uncached
    write_speed: float | None = None  # measured output tokens per second

    def estimate_seconds(self, input_tokens: int, output_tokens: int) -> float | None:
        """The duration of one reply with `input_tokens` uncached tokens; None until both speeds are measured."""
        if not (self.read_speed and self.write_speed):
            return None
        return input_tokens / self.read_speed + output_tokens / self.write_speed


@dataclass(frozen=True)
class Progress:
    text: str
    done: int = 0
    total: int = 0


OnChunk = Callable[[Literal["text", "thinking"], str], None]
OnProgress = Callable[[Progress], None]


class Model(Protocol):
    async def prepare(self) -> ModelCapabilities:
        """Check that the model is reachable, and return its capabilities."""

    async def reply(self, prompt: Prompt, on_chunk: OnChunk) -> Reply: ...

    def widen(self) -> int | None:
        """Increase the context size for later requests. Return the new size, or None at the limit."""
