"""The properties of one installed model that decide how requests to it are built."""

import re
from dataclasses import dataclass

from desktop_agent.core import model_names
from desktop_agent.core.messages import Json
from desktop_agent.models.ollama import catalogue
from desktop_agent.models.ollama.server import Server

_DEFAULT_TRAINED_CONTEXT = 32768
_LOCAL_SUFFIX_VERSION = (0, 18)
# Older servers apply `format` to a model with a built-in thinking parser only after it has produced thinking.
_IMMEDIATE_FORMAT_VERSION = (0, 31, 2)
_THINKING_LEVEL_ARCHITECTURES = ("gptoss", "gpt-oss")
_ENDS_WITH_OPEN_THINK_TAG = re.compile(r"<think>\s*(\{\{-?\s*end\s*-?\}\}\s*)*$")
_THINK_CONDITION = re.compile(r"\.Think\b|enable_thinking")


@dataclass(frozen=True)
class ModelMetadata:
    name: str
    request_name: str
    installed: catalogue.InstalledModel | None  # None for a cloud model that the server does not list
    is_remote: bool
    capabilities: frozenset[str]
    trained_context: int
    splits_spaces: bool
    has_thinking_levels: bool  # `think` takes "low", and ignores booleans
    always_thinks: bool  # `think: false` only moves the reasoning into the content
    ignores_format: bool  # `format` is dropped when `think` is false


def read_metadata(server: Server, name: str) -> ModelMetadata:
    """This blocks."""
    details = catalogue.get_model_details(server, name)
    model_info = details.get("model_info") or {}
    architecture = model_info.get("general.architecture")
    capabilities = frozenset(details.get("capabilities") or [])
    is_remote = catalogue.is_remote(name, details)
    listed_name = model_names.normalize_ollama_name(name)
    request_name = name
    if not is_remote and server.version >= _LOCAL_SUFFIX_VERSION:
        # With this suffix the server refuses to forward the chat if the name later refers to a cloud model.
        request_name = f"{listed_name}:local"
    parser = _get_parser_name(details)
    has_thinking_levels = architecture in _THINKING_LEVEL_ARCHITECTURES
    can_think = "thinking" in capabilities
    tokenizer = (model_info.get("tokenizer.ggml.model"), model_info.get("tokenizer.ggml.pre"))
    return ModelMetadata(
        name=name,
        request_name=request_name,
        installed=catalogue.find_model(server, listed_name),
        is_remote=is_remote,
        capabilities=capabilities,
        trained_context=model_info.get(f"{architecture}.context_length") or _DEFAULT_TRAINED_CONTEXT,
        splits_spaces=tokenizer == ("gpt2", "default"),
        has_thinking_levels=has_thinking_levels,
        always_thinks=can_think and (has_thinking_levels or _forces_thinking(details, parser)),
        ignores_format=can_think and parser not in ("", "gemma4") and server.version < _IMMEDIATE_FORMAT_VERSION,
    )


def _get_parser_name(details: Json) -> str:
    match = re.search(r"^PARSER (\S+)", details.get("modelfile") or "", re.MULTILINE)
    return match[1] if match else ""


def _forces_thinking(details: Json, parser: str) -> bool:
    finetune = (details.get("model_info") or {}).get("general.finetune") or ""
    if parser in ("qwen3-thinking", "qwen3-vl-thinking") or finetune.lower().startswith("thinking"):
        return True
    template = details.get("template") or ""
    return bool(_ENDS_WITH_OPEN_THINK_TAG.search(template)) and not _THINK_CONDITION.search(template)
