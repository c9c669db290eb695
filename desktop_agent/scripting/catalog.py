"""The table of script functions: for each, its signature, its description and the tools that it needs."""

from collections.abc import Collection

from desktop_agent.core.errors import ToolError
from desktop_agent.scripting.compat import AVAILABLE_MODULES, Script
from desktop_agent.scripting.functions import editing, listing, organizing, reading, tables
from desktop_agent.scripting.functions.base import ScriptFunction

SCRIPT_FUNCTIONS: dict[str, ScriptFunction] = {
    item.name: item
    for module in (listing, reading, tables, organizing, editing)
    for item in vars(module).values()
    if isinstance(item, ScriptFunction)
}
# Saved routines hold these names. They are not shown to models.
SYNONYMS = {"rename": "move", "makedirs": "mkdir", "save": "write", "zip_folder": "make_zip", "add_line": "append"}


def select_script_functions(tool_names: Collection[str]) -> dict[str, ScriptFunction]:
    """The functions that an agent with these tools may call, by each of their names."""
    functions = {name: item for name, item in SCRIPT_FUNCTIONS.items() if item.tools.issubset(tool_names)}
    return functions | {synonym: functions[name] for synonym, name in SYNONYMS.items() if name in functions}


def describe_script_functions(tool_names: Collection[str]) -> str:
    """One line for each available function."""
    functions = select_script_functions(tool_names).items()
    return "\n".join(f"{item.signature}: {item.description}" for name, item in functions if name == item.name)


def describe_scripts(tool_names: Collection[str]) -> str:
    """The reference that `load_tools` returns for the group of scripts."""
    lines = [
        "run_script changes only the draft, needs no approval, and keeps variables between scripts. "
        "A file that files() lists and that cannot be read is skipped and reported. Functions, with no import:",
        describe_script_functions(tool_names),
        "ask(question, choices): put a question to the user, and change nothing",
        f"Each tool is a function too. Modules: {', '.join(sorted(AVAILABLE_MODULES))}.",
    ]
    if "execute_code" in tool_names:
        lines.append(
            "A script that imports anything else, such as docx or openpyxl, runs as execute_code: a new process "
            "with the functions above, but without ask, the tools or earlier variables."
        )
    return "\n".join(lines)


def add_function_bindings(code: str, tool_names: Collection[str]) -> str:
    """Prefix `code`, for a full Python process, with a line that defines the script functions that it uses."""
    try:
        script = Script(code, select_script_functions(tool_names))
    except ToolError:
        return code
    if not script.used_functions:
        return code
    names = ", ".join(map(repr, script.used_functions))
    prefix = f"from desktop_agent.scripting import standalone; globals().update(standalone.bind_functions({names}))"
    return f"{prefix}\n{script.code}"
