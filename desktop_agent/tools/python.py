"""Running and examining Python source. These are plain functions; a failure comes back as details, never raised."""

import ast
import dis
import importlib.util
import io
import logging
import textwrap
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from desktop_agent.core.blocking import run_sync
from desktop_agent.core.errors import ToolError
from desktop_agent.core.limits import ResourceLimits
from desktop_agent.core.messages import Json
from desktop_agent.execution.environment import Environment
from desktop_agent.execution.process import ProcessResult
from desktop_agent.execution.registry import make_local_place
from desktop_agent.execution.session import open_empty_session

log = logging.getLogger(__name__)
_MAX_SOURCE_CHARS = 2_000_000
_BRANCHES = (ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.match_case)
_FORMATTERS = {
    "black": ("black", "import black\nblack.format_str(source, mode=black.Mode(line_length=width))"),
    "pep8": ("autopep8", "import autopep8\nautopep8.fix_code(source, options={'max_line_length': width})"),
}
_LINT = """
import io, json, os, pathlib
from pylint.lint import Run
from pylint.reporters import JSONReporter
pathlib.Path("snippet.py").write_text(source, "utf-8")
Run([f"--rcfile={os.devnull}", "--persistent=n", "snippet.py"], JSONReporter(report := io.StringIO()), exit=False)
json.loads(report.getvalue())
"""
_SEVERITIES = {"errors": ("error", "fatal"), "warnings": ("warning",), "conventions": ("convention", "refactor")}


def _return_errors[**P, T](function: Callable[P, T]) -> Callable[P, T | Json]:
    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T | Json:
        try:
            return function(*args, **kwargs)
        except (ToolError, SyntaxError, ValueError, RecursionError, MemoryError) as error:
            text = str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
            log.error("%s failed: %s", function.__name__, text)
            return {"success": False, "error": text}

    return wrapper


def execute_code(
    code: str,
    globals_dict: Mapping[str, Any] | None = None,
    locals_dict: Mapping[str, Any] | None = None,
    timeout: float = 30,
    max_output_size: int = 10000,
    *,
    limits: ResourceLimits | None = None,
) -> Json:
    """Run Python in a fresh, sandboxed process and an empty folder. The two dicts carry plain data."""
    names = {name: value for namespace in (globals_dict, locals_dict) for name, value in (namespace or {}).items()}
    names.pop("__builtins__", None)
    try:
        outcome = _run_snippet(code, names, timeout, max_output_size, limits or ResourceLimits())
    except TypeError as error:
        outcome = ProcessResult(1, "", f"globals_dict and locals_dict can hold only plain data: {error}.")
    except ToolError as error:
        outcome = ProcessResult(1, "", str(error))
    stderr = outcome.stderr
    if outcome.termination_reason:
        stderr += f"\nIt was ended because {outcome.termination_reason}."
    if not outcome.ok:
        stderr = stderr.strip() or f"It ended with status {outcome.status}."
        log.error("execute_code failed: %s", stderr.splitlines()[-1])
    return {"result": outcome.value, "stdout": outcome.stdout, "stderr": stderr, "success": outcome.ok}


@_return_errors
def analyze_code(code: str) -> Json:
    """List the imports, functions, classes and variables of Python source, without running it."""
    source = _prepare_source(code)
    nodes = sorted(
        ast.walk(ast.parse(source)), key=lambda node: (getattr(node, "lineno", 0), getattr(node, "col_offset", 0))
    )
    imports = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
        package = "." * node.level + (f"{node.module}." if node.module else "")
        imports += [package + alias.name for alias in node.names]
    functions = [
        {
            "name": node.name,
            "args": _list_argument_names(node.args),
            "decorators": list(map(ast.unparse, node.decorator_list)),
        }
        for node in nodes
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    classes = [
        {
            "name": node.name,
            "bases": list(map(ast.unparse, node.bases)),
            "decorators": list(map(ast.unparse, node.decorator_list)),
        }
        for node in nodes
        if isinstance(node, ast.ClassDef)
    ]
    variables = dict.fromkeys(
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )
    complexity = {"lines": len(source.splitlines()), "functions": len(functions), "classes": len(classes)}
    return {
        "imports": imports,
        "functions": functions,
        "classes": classes,
        "variables": list(variables),
        "complexity": complexity | {"branches": sum(isinstance(node, _BRANCHES) for node in nodes)},
    }


@_return_errors
def format_code(code: str, style: str = "black", line_length: int = 88) -> str:
    """Format Python source.

    Args:
        style: "black" or "pep8".
    """
    if style not in _FORMATTERS:
        raise ToolError(f'There is no style {style!r}. Use "black" or "pep8".')
    ast.parse(source := _prepare_source(code))
    return str(_run_with_package(*_FORMATTERS[style], source=source, width=line_length))


@_return_errors
def lint_code(code: str) -> Json:
    """Find errors and bad style in Python source, without running it."""
    findings = _run_with_package("pylint", _LINT, source=_prepare_source(code))
    return {name: [finding for finding in findings if finding["type"] in kinds] for name, kinds in _SEVERITIES.items()}


@_return_errors
def disassemble_code(code: str) -> str:
    """Show the bytecode of Python source."""
    listing = io.StringIO()
    dis.dis(compile(_prepare_source(code), "<snippet>", "exec", dont_inherit=True), file=listing)
    return listing.getvalue()


def _prepare_source(code: str) -> str:
    if len(code) > _MAX_SOURCE_CHARS:
        raise ToolError(f"The source is over {_MAX_SOURCE_CHARS:,} characters, which is the limit. Give a part of it.")
    return textwrap.dedent(code)


def _list_argument_names(args: ast.arguments) -> list[str]:
    return [
        argument.arg
        for argument in (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg)
        if argument
    ]


def _run_with_package(package: str, snippet: str, **names: object) -> Any:
    """Run `snippet` in another process, since these packages can be very slow on unusual source."""
    if not importlib.util.find_spec(package):
        raise ToolError(f"This needs {package}. Install it with: pip install {package}")
    result = execute_code(snippet, names, timeout=120)
    if not result["success"]:
        raise ToolError(result["stderr"].splitlines()[-1])
    return result["result"]


def _run_snippet(
    code: str, names: Mapping[str, Any], timeout: float, max_output_bytes: int, limits: ResourceLimits
) -> ProcessResult:
    place = make_local_place()
    with place, open_empty_session(place, Environment(limits)) as session:
        return run_sync(lambda: session.run_code(code, timeout, names, max_output_bytes))
