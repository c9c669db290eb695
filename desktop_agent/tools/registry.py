"""Which tools an agent gets."""

import importlib
import pkgutil
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from functools import cache
from typing import Any, cast

from desktop_agent import tools
from desktop_agent.tools import commands, python
from desktop_agent.tools.base import Effect, Tool, ToolGroup

# Their tools depend on the chat, or they are programs.
_UNSCANNED_MODULES = {"desktop_helper", "instructions", "mcp", "registry", "skills"}
_SOURCE_CODE = ToolGroup("python", "lint or format source code")
_SOURCE_TOOL_SUMMARIES: dict[Callable[..., Any], str] = {
    python.analyze_code: "Analysed some Python",
    python.format_code: "Formatted some Python",
    python.lint_code: "Checked some Python",
    python.disassemble_code: "Disassembled some Python",
}


@cache
def _discover_tools() -> dict[str, Tool]:
    """Collect every `Tool` that a module of this package defines."""
    names = [module.name for module in pkgutil.iter_modules(tools.__path__) if module.name not in _UNSCANNED_MODULES]
    modules = [importlib.import_module(f"{tools.__name__}.{name}") for name in names]
    found = [item for module in modules for item in vars(module).values() if isinstance(item, Tool)]
    found += [
        Tool(function, Effect.READ, summary, group=_SOURCE_CODE) for function, summary in _SOURCE_TOOL_SUMMARIES.items()
    ]
    return {item.name: item for item in found}


class _BuiltInTools(Mapping[str, Tool]):
    """The modules are imported on first access, which is after the window has opened."""

    def __getitem__(self, name: str) -> Tool:
        return _discover_tools()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_discover_tools())

    def __len__(self) -> int:
        return len(_discover_tools())


BUILT_IN_TOOLS = _BuiltInTools()
_registered: dict[str, Tool] = {}


def register_tool(function: Callable[..., Any]) -> Tool:
    """Add a tool to the defaults of agents made from now on."""
    created = _convert_to_tool(function)
    _registered[created.name] = created
    return created


def resolve_tools(selection: Iterable[str | Callable[..., Any]] | None) -> MutableMapping[str, Tool]:
    # An agent looks up the command tools when it is built, and that must not import all the others.
    command_tools = {item.name: item for item in (commands.execute_command, commands.execute_code)}
    known_tools = ChainMap(command_tools | _registered, cast(MutableMapping[str, Tool], BUILT_IN_TOOLS))
    if selection is None:
        return known_tools
    selection = list(selection)
    if unknown := [item for item in selection if isinstance(item, str) and item not in known_tools]:
        raise ValueError(f"Unknown tool {unknown[0]!r}. The known ones are: {', '.join(sorted(known_tools))}.")
    return {
        created.name: created
        for created in (known_tools[item] if isinstance(item, str) else _convert_to_tool(item) for item in selection)
    }


def _convert_to_tool(function: Callable[..., Any]) -> Tool:
    if function is python.execute_code or function in _SOURCE_TOOL_SUMMARIES:
        return BUILT_IN_TOOLS[function.__name__]
    return function if isinstance(function, Tool) else Tool(function)
