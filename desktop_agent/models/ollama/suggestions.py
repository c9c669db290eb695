"""The models that set-up offers, ranked by how they would run on this computer. The functions block."""

import json
from dataclasses import dataclass

from desktop_agent.config import get_resource_path
from desktop_agent.core.messages import Json
from desktop_agent.models.ollama import catalogue, hardware
from desktop_agent.models.ollama.profiles import (
    MAX_TASK_SECONDS,
    SHORT_PROMPT_TASK,
    ModelProfile,
    Speed,
    list_local_profiles,
)
from desktop_agent.models.ollama.server import MIN_VERSION, parse_version

# Until a model has been measured. Reading is compute-bound and writing is memory-bound. The figures are those of two
# x86-64 cores, on which a 3B model of 3.3 GB reads 22 and writes 6.6 tokens per second.
_BILLION_PARAMETER_TOKENS_PER_CORE_SECOND = 33
_MEMORY_BYTES_PER_SECOND = 22e9
_GPU_MEMORY_OVERHEAD = 1.15
_MIN_SIZE_RATIO = 1.5  # a smaller difference in parameters does not justify another download


@dataclass(frozen=True)
class Suggestion:
    source: str
    title: str
    size: int
    about: str
    billions: float
    min_version: tuple[int, ...]
    task_seconds: float | None  # scaled from measurements on this computer; None if there are none
    is_fast_enough: bool

    @property
    def fits(self) -> bool:
        return catalogue.fits_in_memory(self.size)


def list_suggestions() -> list[Suggestion]:
    """Best first: the largest that fits in memory and finishes a typical task in time, else the smallest."""

    def get_rank(suggestion: Suggestion) -> tuple[bool, float]:
        is_usable = suggestion.fits and suggestion.is_fast_enough
        return not is_usable, -suggestion.billions if is_usable else suggestion.billions

    return sorted(map(_build_suggestion, _read_catalogue()["suggestions"]), key=get_rank)


def get_fallback() -> Suggestion:
    return _build_suggestion(_read_catalogue()["fallback"])


def suggest_alternative(profile: ModelProfile) -> Suggestion | None:
    """A smaller model if the measured one is too slow, or a larger one if that would be fast enough."""
    if not profile.is_local or profile.task_seconds is None:
        return None
    best = list_suggestions()[0]
    if not best.fits:
        return None
    if profile.task_seconds > MAX_TASK_SECONDS:
        return best if best.billions * _MIN_SIZE_RATIO < profile.billions else None
    return best if best.is_fast_enough and best.billions > profile.billions * _MIN_SIZE_RATIO else None


def _read_catalogue() -> Json:
    return dict(json.loads(get_resource_path("models.json").read_bytes()))


def _build_suggestion(entry: Json) -> Suggestion:
    size = entry["size"]
    billions = entry["billions"]
    measured_speed = _scale_measured_speed(size, billions)
    if measured_speed:
        is_fast_enough = not measured_speed.is_too_slow(*SHORT_PROMPT_TASK)
    else:
        is_fast_enough = _fits_on_gpu(size) or not _estimate_cpu_speed(size, billions).is_too_slow(*SHORT_PROMPT_TASK)
    return Suggestion(
        source=entry["source"],
        title=entry["title"],
        size=size,
        about=entry["about"],
        billions=billions,
        min_version=parse_version(entry["requires"]) if "requires" in entry else MIN_VERSION,
        task_seconds=measured_speed.estimate_seconds(*SHORT_PROMPT_TASK) if measured_speed else None,
        is_fast_enough=is_fast_enough,
    )


def _scale_measured_speed(size: int, billions: float) -> Speed | None:
    """From the measured model of the nearest size that runs on the same kind of processor."""
    profiles = [
        profile
        for profile in list_local_profiles()
        if profile.billions and profile.task_seconds and _fits_on_gpu(profile.size) == _fits_on_gpu(size)
    ]
    if not profiles:
        return None
    nearest = min(profiles, key=lambda profile: abs(profile.billions - billions))
    assert nearest.speed.read and nearest.speed.write
    return Speed(nearest.speed.read * nearest.billions / billions, nearest.speed.write * nearest.size / size)


def _estimate_cpu_speed(size: int, billions: float) -> Speed:
    read = _BILLION_PARAMETER_TOKENS_PER_CORE_SECOND * hardware.get_core_count() / billions
    return Speed(read, _MEMORY_BYTES_PER_SECOND / size)


def _fits_on_gpu(size: int) -> bool:
    return size * _GPU_MEMORY_OVERHEAD <= hardware.get_gpu_memory()
