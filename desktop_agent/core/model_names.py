"""Parses model names into a provider prefix and a name."""

import re

OLLAMA = "ollama"
OLLAMA_CLOUD = "Ollama's cloud"
_UNPREFIXED_NAME_PATTERNS = {"openai": r"(gpt-\d|chatgpt-|o\d(-|$))[^:]*", "anthropic": r"claude-[^:]*"}


def split_model_name(model: str) -> tuple[str, str]:
    """The prefix, which may be unknown, and the name there. A prefix with a dot is a registry of Ollama models."""
    prefix, slash, name = model.partition("/")
    if not slash:
        matches = (provider for provider, pattern in _UNPREFIXED_NAME_PATTERNS.items() if re.fullmatch(pattern, model))
        return next(matches, OLLAMA), model
    if prefix in (OLLAMA, "ollama_chat"):
        return OLLAMA, name
    return (OLLAMA, model) if "." in prefix or ":" in prefix else (prefix, name)


def is_ollama_cloud_name(name: str) -> bool:
    return bool(re.search(r":(.*-)?cloud$", name, re.IGNORECASE))


def normalize_ollama_name(model: str) -> str:
    """An Ollama model's name as the server lists it."""
    name = model.removeprefix(f"{OLLAMA}/")
    return name if ":" in name else f"{name}:latest"
