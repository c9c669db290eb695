"""The measured speeds and the probe result of each model, cached per model digest and computer."""

import contextlib
import hashlib
import json
import os
import statistics
import uuid
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from desktop_agent.config import get_data_directory
from desktop_agent.core.messages import Json
from desktop_agent.models import urls
from desktop_agent.models.ollama.catalogue import InstalledModel

MAX_TASK_SECONDS = 60
# The uncached input tokens and the output tokens of a typical task, under each prompting strategy.
SHORT_PROMPT_TASK = (1000, 120)
NATIVE_TOOLS_TASK = (3500, 300)
_NANOSECONDS_PER_SECOND = 1e9


@dataclass(frozen=True)
class Speed:
    """Tokens per second; None if not measured."""

    read: float | None = None
    write: float | None = None

    def estimate_seconds(self, input_tokens: int, output_tokens: int) -> float | None:
        if not (self.read and self.write):
            return None
        return input_tokens / self.read + output_tokens / self.write

    def is_too_slow(self, input_tokens: int, output_tokens: int) -> bool:
        """Whether the speeds that are known already put such a task over `MAX_TASK_SECONDS`."""
        read_seconds = input_tokens / self.read if self.read else 0
        write_seconds = output_tokens / self.write if self.write else 0
        return read_seconds + write_seconds > MAX_TASK_SECONDS

    def average_with(self, other: Speed) -> Speed:
        return Speed(_average(self.read, other.read), _average(self.write, other.write))


@dataclass(frozen=True)
class ModelProfile:
    size: int = 0
    billions: float = 0
    is_local: bool = True
    speed: Speed = field(default_factory=Speed)
    passed_probe: bool | None = None  # None until the probe has run to its end

    @property
    def is_capable(self) -> bool:
        return bool(self.passed_probe) and not self.speed.is_too_slow(*NATIVE_TOOLS_TASK)

    @property
    def task_seconds(self) -> float | None:
        return self.speed.estimate_seconds(*(NATIVE_TOOLS_TASK if self.is_capable else SHORT_PROMPT_TASK))


class ProfileStore:
    """One model's profile. The methods block."""

    def __init__(self, url: str, model: InstalledModel) -> None:
        is_local = urls.is_loopback(url)
        computer = "" if is_local else url
        key = hashlib.sha256(f"{computer} {model.digest or model.name}".encode()).hexdigest()
        self.path = _get_directory() / f"{key[:32]}.json"
        self._empty_profile = ModelProfile(model.size, model.billions, is_local)

    def load(self) -> ModelProfile:
        return _read_profile(self.path) or self._empty_profile

    def save(self, profile: ModelProfile) -> None:
        temporary_path = self.path.with_suffix(f".{uuid.uuid4().hex}.tmp")
        with contextlib.suppress(OSError):  # a full disk must not fail a reply; the model is measured again
            self.path.parent.mkdir(exist_ok=True)
            try:
                temporary_path.write_text(json.dumps(asdict(profile)), "utf-8")
                os.replace(temporary_path, self.path)
            finally:
                temporary_path.unlink(missing_ok=True)

    def add_measurement(self, speed: Speed) -> ModelProfile:
        profile = self.load()
        profile = replace(profile, speed=profile.speed.average_with(speed))
        self.save(profile)
        return profile


def list_local_profiles() -> list[ModelProfile]:
    profiles = map(_read_profile, _get_directory().glob("*.json"))
    return [profile for profile in profiles if profile and profile.is_local]


def parse_speed(final_chunk: Json, *, min_input_tokens: int, min_output_tokens: int) -> Speed:
    """`prompt_eval_count` includes cached tokens, so the read speed is valid only for an uncached prompt."""
    input_tokens = final_chunk.get("prompt_eval_count", 0)
    output_tokens = final_chunk.get("eval_count", 0)
    read = None
    write = None
    if input_tokens >= min_input_tokens and (duration := final_chunk.get("prompt_eval_duration")):
        read = input_tokens / duration * _NANOSECONDS_PER_SECOND
    if output_tokens >= min_output_tokens and (duration := final_chunk.get("eval_duration")):
        # The first output token is sampled from the prompt's last batch.
        write = (output_tokens - 1) / duration * _NANOSECONDS_PER_SECOND
    return Speed(read, write)


def _get_directory() -> Path:
    return get_data_directory() / "model-profiles"


def _read_profile(path: Path) -> ModelProfile | None:
    try:
        fields = json.loads(path.read_bytes())
        return ModelProfile(**fields | {"speed": Speed(**fields["speed"])})
    except OSError, ValueError, LookupError, TypeError:
        return None


def _average(first: float | None, second: float | None) -> float | None:
    values = [value for value in (first, second) if value]
    return statistics.harmonic_mean(values) if values else None
