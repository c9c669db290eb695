"""Update the generated tables of docs/reference.md. Usage: generate_reference.py

Each table lies between `<!-- generated: NAME -->` and `<!-- end -->`. The last column of the settings table is written
in the page and preserved.
"""

import argparse
import inspect
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from desktop_agent.agent.tool_selection import run_script
from desktop_agent.cli import _build_parser
from desktop_agent.config.settings import Settings
from desktop_agent.scripting.catalog import SCRIPT_FUNCTIONS
from desktop_agent.tools.base import Tool
from desktop_agent.tools.registry import BUILT_IN_TOOLS

REFERENCE_PATH = Path(__file__).parents[1] / "docs/reference.md"
MISSING_DESCRIPTION = "UNDOCUMENTED"
_SECTION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_SETTING_ROW = re.compile(r"^\| `(\w+)` \| `.*?` \| (.*) \|$", re.MULTILINE)


def format_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in [headers, *rows]]
    lines.insert(1, f"|{'---|' * len(headers)}\n")
    return "".join(lines)


def escape_markdown(text: str) -> str:
    return re.sub(r"([|*<])", r"\\\1", " ".join(text.split()))


def build_option_row(action: argparse.Action) -> list[str]:
    usage = action.option_strings[-1]
    argument = action.metavar or action.dest.upper()
    if action.nargs == argparse.ZERO_OR_MORE:
        usage += f" [{argument}…]"
    elif action.nargs != 0:
        usage += f" {argument}"
    return [f"`{usage}`", escape_markdown(action.help or MISSING_DESCRIPTION)]


def get_group_name(tool: Tool) -> str:
    return tool.group.name if tool.group else ""


def build_tool_row(tool: Tool) -> list[str]:
    summary = (inspect.getdoc(tool.function) or MISSING_DESCRIPTION).partition("\n\n")[0]
    first_sentence = re.split(r"(?<=\.)\s", summary)[0]
    return [get_group_name(tool), f"`{tool.name}({', '.join(tool.parameters)})`", escape_markdown(first_sentence)]


def render_reference(page: str) -> str:
    """Return `page` with every generated table rebuilt from the code."""
    descriptions = dict(_SETTING_ROW.findall(page))
    tools = sorted([*BUILT_IN_TOOLS.values(), run_script], key=lambda tool: (get_group_name(tool), tool.name))
    setting_rows = (
        [f"`{key}`", f"`{json.dumps(default)}`", descriptions.get(key, MISSING_DESCRIPTION)]
        for key, default in asdict(Settings()).items()
    )
    function_rows = (
        [f"`{function.signature}`", escape_markdown(function.description)] for function in SCRIPT_FUNCTIONS.values()
    )
    tables = {
        "options": format_table(["Option", "Meaning"], map(build_option_row, _build_parser()._actions)),
        "settings": format_table(["Key", "Default", "Meaning"], setting_rows),
        "tools": format_table(["Group", "Tool", "Description"], map(build_tool_row, tools)),
        "functions": format_table(["Function", "Description"], function_rows),
    }
    return _SECTION.sub(lambda match: f"{match[1]}\n{tables[match[2]]}\n{match[3]}", page)


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_reference(REFERENCE_PATH.read_text("utf-8")), "utf-8", newline="\n")
