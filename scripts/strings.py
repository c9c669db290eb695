"""Update the catalogs in resources/translations from the source code.

Existing translations are kept, obsolete entries are removed, and new entries get an empty translation. Set the
translation to null for a sentence that only a model reads.
"""

import ast
import itertools
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import desktop_agent
from desktop_agent.config import get_resource_path
from desktop_agent.core.translation import LANGUAGES

PACKAGE_DIRECTORY = Path(desktop_agent.__file__).parent
# The window displays the text arguments of these calls, and of the subclasses of `AgentError`.
MESSAGE_CALLS = {"DiagnosticResult", "ErrorEvent", "Progress", "StatusEvent", "StoppedEvent", "warn"}
# It also displays every sentence in the library, except in these calls and modules, and these scopes' text literals.
UNDISPLAYED_CALLS = {"AttributeError", "Message", "TypeError", "ValueError", "_append_note", "add_note", "compile"}
UNDISPLAYED_CALLS |= {"Plan", "ask", "choose_option", "complete", "fill", "generate"}
UNDISPLAYED_MODULES = (
    "agent/context/budget",
    "agent/context/builder",
    "agent/conversation",
    "agent/small_model/routing",
    "agent/small_model/scripts",
    "agent/tool_selection",
    "api/execution_config",
    "api/sample_workspace",
    "execution/guest",
    "execution/registry",
    "models/ollama/probe",
    "operators/previews",
    "scripting",
    "selftest",
    "tools/output_pager",
    "tools/pagination",
    "tools/web/__init__",
    "ui",
)
SENTENCE = re.compile(r"(?!.*%s)[A-Z\x01-\x03].*(\S[.?:]|: [\x01-\x03])")
APPENDED_SENTENCES = re.compile(r"(?<=[.?])( ?[\x01-\x03])+$")
# The cause of a failure with a document follows a colon in another message.
CAUSE = re.compile(r"(it|its|the|there|an?|two|row|line|paragraph|records) .* .* .*")
MESSAGE_SCOPES = {
    "agent/gate.py": {"_inspect_changes", "approve_command", "approve_script"},
    "workspace/overrides.py": {"_check_path", "_find_collisions"},
    "core/errors.py": {"ConflictError"},
    "models/ollama/client.py": {"_describe_location"},
    "workspace/history.py": {"_describe_error"},
}
# The text that this module's functions return is displayed after a path.
CONFLICT_MODULE = "workspace/conflicts.py"
TERMINAL_PACKAGES = {"cli", "terminal", "benchmark"}
COMPOSED_TEMPLATES_PATH = Path(__file__).with_name("composed_templates.toml")
# Control characters stand for fields until the fields are numbered.
FIELD_MARKERS = {"\x01": "", "\x02": ":number", "\x03": ":message", "\x04": ":selection", "\x05": ":phrase"}
TEXT_FIELD, NUMBER_FIELD, MESSAGE_FIELD, SELECTION_FIELD, PHRASE_FIELD = FIELD_MARKERS
FIELD_PATTERN = f"[{''.join(FIELD_MARKERS)}]"
# The kind of a field, by the source code of its expression.
FIELD_EXPRESSIONS = {
    r"^(len\(.*\)|\w*count)$": NUMBER_FIELD,
    r"^describe_selection\(": SELECTION_FIELD,
    r"_OPERATIONS\[": PHRASE_FIELD,
    r"(error|cause|reason|remedy|problem|warning|message|failures)($|[(\[])|_error\(": MESSAGE_FIELD,
}
MIN_LITERAL_LETTERS = 6

type Constants = Mapping[str, ast.expr]


def get_call_name(node: ast.AST) -> str:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name
    return ""


def collect_strings(modules: Mapping[Path, ast.Module]) -> Iterator[tuple[str, Any]]:
    """Yield the key and the empty translation of each `tr` and `tr_plural` call."""
    for path, module in modules.items():
        for node in ast.walk(module) if path.name != "i18n.py" else ():
            match get_call_name(node), getattr(node, "args", None):
                case "tr", [ast.Constant(str(text))]:
                    yield text, ""
                case "tr_plural", [ast.Constant(), ast.Constant(str(plural)), *_]:
                    yield plural, []
                case "tr" | "tr_plural", _:
                    raise SystemExit(f"{path}: {ast.unparse(node)} needs literal text.")


def collect_templates(modules: Mapping[Path, ast.Module]) -> dict[str, dict[str, str]]:
    """Return the templates of the library's text by kind, each with an empty translation."""
    sections = {kind: dict.fromkeys(sources, "") for kind, sources in load_composed_templates().items()}
    call_names = MESSAGE_CALLS | find_error_classes(modules.values())
    for path, module in modules.items():
        if TERMINAL_PACKAGES.intersection(path.parts):
            continue
        constants = {ast.unparse(node.targets[0]): node.value for node in module.body if isinstance(node, ast.Assign)}
        messages = [
            *expand_lines(find_message_expressions(path.as_posix(), module, call_names), constants),
            *find_sentences(path.as_posix(), module, constants),
        ]
        plans = expand_lines(find_plan_expressions(module), constants)
        for kind, lines in (("message", messages), ("plan", plans)):
            sections[kind] |= dict.fromkeys(map(number_fields, filter(is_matchable, lines)), "")
    return {kind: remove_shadowed_templates(entries) for kind, entries in sections.items()}


def load_composed_templates() -> dict[str, list[str]]:
    return tomllib.loads(COMPOSED_TEMPLATES_PATH.read_text("utf-8"))


def remove_shadowed_templates(entries: Mapping[str, str]) -> dict[str, str]:
    """Of templates that differ only in the kinds of their fields, keep the first."""
    sources_by_shape = {re.sub(r":\w+}", "}", source): source for source in reversed(list(entries))}
    kept = set(sources_by_shape.values())
    return {source: translation for source, translation in entries.items() if source in kept}


def expand_lines(expressions: Iterable[ast.expr], constants: Constants) -> list[str]:
    texts = (text for expression in expressions for text in expand_expression(expression, constants))
    return [line for text in texts for line in text.split("\n")]


def find_sentences(path: str, module: ast.Module, constants: Constants) -> list[str]:
    if path.startswith(UNDISPLAYED_MODULES):
        return []
    lines = map(str.strip, expand_lines(find_text_literals(module), constants))
    has_causes = path.startswith("documents/")
    lines = (line if CAUSE.fullmatch(line) else APPENDED_SENTENCES.sub("", line) for line in lines)
    return [line for line in lines if SENTENCE.fullmatch(line) or (has_causes and CAUSE.fullmatch(line))]


def find_plan_expressions(module: ast.Module) -> Iterator[ast.expr]:
    """The descriptions of plans, and the summaries of tool calls."""
    for node in ast.walk(module):
        match node:
            case ast.Call(ast.Name("Plan"), [description, *_]):
                yield description
            case ast.keyword("says", ast.Constant(str(summary))):
                yield ast.Constant(re.sub(r"{\w+}", TEXT_FIELD, summary))


def find_error_classes(modules: Iterable[ast.Module]) -> set[str]:
    classes = [node for module in modules for node in module.body if isinstance(node, ast.ClassDef)]
    names = {"AgentError"}
    while subclasses := {node.name for node in classes if names.intersection(map(ast.unparse, node.bases))} - names:
        names |= subclasses
    return names


def find_message_expressions(path: str, module: ast.Module, call_names: set[str]) -> Iterator[ast.expr]:
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and get_call_name(node) in call_names:
            yield from node.args
        elif isinstance(node, ast.stmt) and getattr(node, "name", "") in MESSAGE_SCOPES.get(path, ()):
            yield from find_text_literals(node)
        elif path == CONFLICT_MODULE and isinstance(node, ast.Return) and node.value:
            yield ast.JoinedStr([ast.Constant(f"{TEXT_FIELD} "), node.value])


def find_text_literals(node: ast.AST) -> Iterator[ast.expr]:
    """Docstrings and the arguments of `UNDISPLAYED_CALLS` are omitted."""
    match node:
        case ast.Expr(ast.Constant()):
            pass
        case ast.Call(_, arguments, keywords) if get_call_name(node) in UNDISPLAYED_CALLS:
            if get_call_name(node) == "Plan":
                for child in [*arguments[1:], *keywords]:
                    yield from find_text_literals(child)
        case ast.JoinedStr() | ast.Constant(str()):
            yield node
        case _:
            for child in ast.iter_child_nodes(node):
                yield from find_text_literals(child)


def expand_expression(node: ast.expr, constants: Constants) -> list[str]:
    """Return every text that `node` can evaluate to, with a marker for each value that is known only at run time."""
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.JoinedStr(parts):
            return list(map("".join, itertools.product(*(expand_expression(part, constants) for part in parts))))
        case ast.IfExp(_, body, orelse):
            return expand_expression(body, constants) + expand_expression(orelse, constants)
        case ast.FormattedValue(value, -1, None):
            return expand_expression(value, constants)
        case ast.FormattedValue(_, _, ast.JoinedStr([ast.Constant(",")])):
            return [NUMBER_FIELD]
        case ast.Name(name) if isinstance(constants.get(name), ast.Constant | ast.JoinedStr):
            return expand_expression(constants[name], constants)
        case ast.Call(_, [_, ast.Constant(str(noun))]) if get_call_name(node).endswith("count"):
            return [f"1 {noun}", f"{NUMBER_FIELD} {noun}s"]
    return [select_field_marker(ast.unparse(node))]


def select_field_marker(source: str) -> str:
    return next((marker for pattern, marker in FIELD_EXPRESSIONS.items() if re.search(pattern, source)), TEXT_FIELD)


def is_matchable(line: str) -> bool:
    """A template needs enough literal text to identify it, no braces, and a literal between any two fields."""
    has_enough_text = " " in line and sum(map(str.isalpha, line)) >= MIN_LITERAL_LETTERS
    return has_enough_text and not re.search(f"[{{}}]|{FIELD_PATTERN}{FIELD_PATTERN}", line)


def number_fields(line: str) -> str:
    indexes = itertools.count()
    return re.sub(FIELD_PATTERN, lambda match: f"{{{next(indexes)}{FIELD_MARKERS[match[0]]}}}", line)


def collect_entries() -> dict[str, dict[str, Any]]:
    paths = sorted(PACKAGE_DIRECTORY.rglob("*.py"))
    modules = {path.relative_to(PACKAGE_DIRECTORY): ast.parse(path.read_bytes()) for path in paths}
    return {"strings": dict(collect_strings(modules)), **collect_templates(modules)}


def update_catalogs() -> None:
    sections = collect_entries()
    for code in sorted(LANGUAGES.keys() - {"en"}):
        path = get_resource_path(f"translations/{code}.json")
        stored = json.loads(path.read_bytes()) if path.exists() else {}
        previous = {"strings": stored.get("strings", {}), **stored.get("templates", {})}
        updated = {
            name: {key: previous.get(name, {}).get(key, empty) for key, empty in entries.items()}
            for name, entries in sections.items()
        }
        values = [value for entries in updated.values() for value in entries.values() if value is not None]
        catalog = {"strings": updated.pop("strings"), "templates": updated}
        path.write_text(json.dumps(catalog, ensure_ascii=False, indent=1) + "\n", "utf-8")
        print(f"{path.name}: {sum(not value for value in values)} of {len(values)} entries have no translation")


if __name__ == "__main__":
    update_catalogs()
