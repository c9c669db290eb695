"""Model metadata from providers' listings, for models that litellm's table lacks. It is cached on disk."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

from desktop_agent import config
from desktop_agent.core.messages import Json

# In order: OpenRouter and Together, Groq, Gemini, Anthropic, vLLM.
_CONTEXT_KEYS = ("context_length", "context_window", "inputTokenLimit", "max_input_tokens", "max_model_len")
_OUTPUT_KEYS = ("max_completion_tokens", "outputTokenLimit")


def save_metadata(prefix: str, entries: Mapping[str, Json]) -> None:
    """Cache the listing `entries`, which are keyed by model name."""
    metadata = {name: parsed for name, entry in entries.items() if (parsed := _parse_entry(entry))}
    path = _get_cache_path(prefix)
    with contextlib.suppress(OSError):  # the cache is optional
        path.parent.mkdir(exist_ok=True)
        config.write_atomically(path, json.dumps(metadata))


def load_metadata(prefix: str, name: str) -> Json:
    """The cached metadata in the format of litellm's model table; empty if there is none."""
    try:
        return dict(json.loads(_get_cache_path(prefix).read_bytes())[name])
    except OSError, ValueError, LookupError, TypeError:
        return {}


def _get_cache_path(prefix: str) -> Path:
    return config.get_data_directory() / "model-listings" / f"{prefix}.json"


def _parse_entry(entry: Json) -> Json:
    limits = entry | (entry.get("top_provider") or {})
    metadata: Json = {}
    for field, keys in (("max_input_tokens", _CONTEXT_KEYS), ("max_output_tokens", _OUTPUT_KEYS)):
        values = [value for key in keys if isinstance(value := limits.get(key), int) and value > 0]
        if values:
            metadata[field] = values[0]
    if modalities := (entry.get("architecture") or {}).get("input_modalities"):
        metadata["supports_vision"] = "image" in modalities
    if parameters := entry.get("supported_parameters"):
        metadata["supports_function_calling"] = "tools" in parameters
        metadata["supports_response_schema"] = "structured_outputs" in parameters
        metadata["supports_reasoning"] = "reasoning" in parameters
    return metadata
