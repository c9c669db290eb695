"""Detecting literals in a step that the model copied from a file or computed, and that would be stale in a replay.

A false positive costs one model run, and a false negative gives a wrong result, so every literal needs a source.
"""

import ast
import re
import textwrap
from calendar import day_name, month_name
from collections.abc import Collection, Iterator

from desktop_agent.routines.parameters import SQL_LITERAL, ParameterBinder
from desktop_agent.routines.plan import OPERATORS
from desktop_agent.routines.routine import Step

_CONTENT_READERS = {
    *("read", "lines", "table", "column", "total", "field", "search", "duplicates", "read_text", "read_bytes"),
    *("readlines", "reader", "DictReader", "load", "load_workbook", "read_csv", "read_excel", "PdfDocument"),
}
_LISTERS = {"files", "glob", "iglob", "rglob", "iterdir", "listdir", "scandir", "walk"}
_READERS = {*_CONTENT_READERS, *_LISTERS, "size", "modified", "stat"}
_SHELL_READERS = re.compile(r"\b(cat|grep|awk|sed|sort|uniq|cut|head|tail|wc|jq|paste|join|comm|diff|tr)\b")
_WRITERS = {"write", "append", "add_line", "save", "chart", "fill", "replace", "write_file", "append_file"}
_WRITING_METHODS = {"write", "writelines", "write_text", "write_bytes", "add_paragraph"}
# Text that these are given becomes code, where a blank could not be filled in safely.
_RUNNERS = {"run", "execute_command", "execute_code", "system", "Popen", "check_output", "check_call", "eval", "exec"}
_FIRST_ARGUMENT_KEYS = {"get", "strftime", "encode", "decode"}
_LATER_ARGUMENT_KEYS = {"field", "column", "total", "table", "strptime", "open", "round"}
_SETTINGS = {"encoding", "errors", "mode", "newline", "kind", "by", "sheet", "decimal", "indent", "figsize", "dpi"}
_PLAIN_NUMBERS = {0, 1, 2, 100}
_UNITS = {3, 4, 7, 10, 12, 24, 30, 60, 365, 1000, 1024, 3600, 86400, 1_000_000}
_MAX_QUOTED_CHARS = 40
_MAX_LABEL_WORDS = 4  # a longer literal that is not from the request counts as prose
_CONTEXT_WORDS = {"file", "files", "rows", "in", "for", "as", "has", "not"}  # in every request context
_CONDITION = re.compile(
    r"\b(if|unless|whether|until|except|wenn|falls|sauf|si|indien|jeśli|jeżeli|hvis|eğer|если)\b|如果|もし|만약",
    re.IGNORECASE,
)
_WRITES_IN_SHELL = re.compile(r"\b(echo|printf|eval|yes)\b|<<|\b(python3?|sh|bash|node|perl|ruby)\s+-[ce]\b")
_DATE_FORMAT_CODE = re.compile(r"%[YmdWwjHMS](?![^\W\d_])")
_WRITTEN_MESSAGE = "The model wrote some of the result itself, so it has to look afresh each time."
_SELECTED_MESSAGE = "The model picked out {} by looking at your files, so it has to look afresh each time."


class LiteralAnalyzer:
    def __init__(
        self, request: str, binder: ParameterBinder, names: Collection[str], suffixes: Collection[str]
    ) -> None:
        """Column names, directory names and file suffixes are stable from one run to the next."""
        self._binder = binder
        self._conditional = bool(_CONDITION.search(request))
        self._request_words = _split_words(request)
        self._stable_words = _split_words(" ".join(names)) | {suffix[1:] for suffix in suffixes}
        figures = {float(text.replace(",", ".")) for text in re.findall(r"\d{1,30}(?:[.,]\d{1,30})?", request)}
        shares = {round(value, 9) for n in figures for value in (n / 100, 1 + n / 100, 1 - n / 100)}
        self._figures = figures | (shares if "%" in request else set())
        self._seen_words: set[str] = set()

    def find_stale_literal(self, step: Step, seen: str) -> str:
        """Return why `step` cannot be replayed, or an empty string. `seen` is the model's input before it."""
        self._seen_words = (_split_words(seen) - _CONTEXT_WORDS) | _split_words(" ".join([*day_name, *month_name]))
        if step.tool in ("run_script", "execute_code"):
            return next(self._check_python(ast.parse(textwrap.dedent(step.args["code"]))), "")
        if step.tool == "execute_command":
            return next(self._check_shell(step.args["command"]), "")
        if step.tool in OPERATORS:
            return next(self._check_sql(step.args.get("sql", "")), "")
        # A file tool's call is a script of one line.
        return next(self._check_python(ast.parse(step.text)), "")

    def _check_sql(self, sql: str) -> Iterator[str]:
        """A quoted identifier can be a new alias, but a string must come from the request."""
        for token in SQL_LITERAL.findall(sql):
            if token[0].isdecimal():
                yield from self._check_number(token, strict=False)
            elif token[0] == "'":
                yield from self._check_text(_DATE_FORMAT_CODE.sub(" ", token[1:-1]), 0)
            else:
                yield from self._check_text(token[1:-1], _MAX_LABEL_WORDS)

    def _check_shell(self, command: str) -> Iterator[str]:
        if _WRITES_IN_SHELL.search(command):
            yield _WRITTEN_MESSAGE
        if self._conditional and not re.search(r"\b(if|test|grep|find)\b|\[ ", command):
            yield _SELECTED_MESSAGE.format("what to do")
        bare = re.sub(r"(^|[;|&(])\s*\w+|(?<!\S)--?[a-zA-Z][\w-]*|\$\w+|%\w|\d?>&?\d?", " ", command)
        yield from self._check_text(bare, max_new_words=len(bare) if re.search(r"[*?|]|\bfind\b", command) else 0)

    def _check_python(self, tree: ast.Module) -> Iterator[str]:
        nodes = list(ast.walk(tree))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        if any(_get_function_name(call) in _RUNNERS for call in calls):
            yield "Its script starts other programs, which cannot be repeated safely with other names and dates."
        reads = any(_get_function_name(call) in _READERS for call in calls)
        if self._conditional and not any(isinstance(n, ast.If | ast.IfExp) or getattr(n, "ifs", 0) for n in nodes):
            yield _SELECTED_MESSAGE.format("what to do")
        exempt = {inner for node in nodes for part in _list_structural_nodes(node) for inner in ast.walk(part)}
        written = {inner for part in _find_verbatim_content(nodes, calls) for inner in ast.walk(part)}
        calendar = {inner for node in nodes if _is_about_dates(node) for inner in ast.walk(node)}
        for node in nodes:
            if not isinstance(node, ast.Constant) or node in exempt:
                continue
            strict = node in written or not reads
            if isinstance(node.value, bytes):
                yield _WRITTEN_MESSAGE
            elif isinstance(node.value, str):
                yield from self._check_text(node.value, 0 if strict else _MAX_LABEL_WORDS, is_content=node in written)
            elif type(node.value) in (int, float):
                yield from self._check_number(str(node.value), strict=node in written or node in calendar)

    def _check_text(self, text: str, max_new_words: int, *, is_content: bool = False) -> Iterator[str]:
        words = _split_words(self._binder.remove_parameters(text)) - self._request_words
        words -= set() if is_content else self._stable_words
        if copied := sorted(word for word in words if word in self._seen_words or word[0].isdigit()):
            yield (
                _WRITTEN_MESSAGE
                if is_content
                else _SELECTED_MESSAGE.format(f"“{text if len(text) < _MAX_QUOTED_CHARS else copied[0]}”")
            )
        if len(words) > max_new_words:
            yield (
                _WRITTEN_MESSAGE
                if is_content or max_new_words
                else _SELECTED_MESSAGE.format(f"“{text.strip()[:_MAX_QUOTED_CHARS]}”")
            )

    def _check_number(self, text: str, *, strict: bool) -> Iterator[str]:
        value = float(text[:300])
        if value in self._figures or not self._binder.remove_parameters(text).strip():
            return
        if strict or not (value in _PLAIN_NUMBERS or (value in _UNITS and text not in self._seen_words)):
            yield f"The model worked out the number {text[:20]} itself, so it has to do that each time."


def reads_contents(step: Step) -> bool:
    if step.tool in OPERATORS:
        return True
    if step.tool == "execute_command":
        return bool(_SHELL_READERS.search(step.text))
    return not _CONTENT_READERS.isdisjoint(_list_function_names(step))


def finds_files(step: Step) -> bool:
    if step.tool == "execute_command":
        return bool(re.search(r"[*?]|\b(find|ls)\b", step.text))
    return not _LISTERS.isdisjoint(_list_function_names(step))


def _list_function_names(step: Step) -> set[str]:
    return {
        _get_function_name(node)
        for node in ast.walk(ast.parse(textwrap.dedent(step.text)))
        if isinstance(node, ast.Call)
    }


def _split_words(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:[.,]\d+)*|[^\W\d_]+", text.casefold()))


def _get_function_name(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def _list_structural_nodes(node: ast.AST) -> list[ast.AST]:
    """The parts of a node that say how the work is done, and cannot end up in a file as they are."""
    match node:
        case ast.Subscript(slice=ast.Constant(value=str()) | ast.Slice() as key):
            return [key]
        case ast.FormattedValue(format_spec=ast.AST() as spec) | ast.Raise(exc=ast.AST() as spec):
            return [spec]
        case ast.Expr(value=ast.Constant()) | ast.Compare(left=ast.Name(id="__name__")):
            return [node]
        case ast.Call():
            name = _get_function_name(node)
            keywords = {keyword.arg: keyword.value for keyword in node.keywords}
            if name == "print" and "file" not in keywords:
                return [arg for arg in node.args if isinstance(arg, ast.Constant)] + [
                    part for arg in node.args if isinstance(arg, ast.JoinedStr) for part in arg.values
                ]
            is_pattern = ast.unparse(node.func).startswith("re.") and bool(node.args) and "\\" in ast.dump(node.args[0])
            keys = node.args[1:] if name in _LATER_ARGUMENT_KEYS else []
            if is_pattern or name in _FIRST_ARGUMENT_KEYS:
                keys = node.args[:1]
            return [*keys, *(value for key, value in keywords.items() if key in _SETTINGS)]
    return []


def _is_about_dates(node: ast.AST) -> bool:
    """In `day.month == 1` or `date(year, 1, 2)`, even the plainest number came from the calendar."""
    if isinstance(node, ast.Compare):
        return bool(re.search(r"\.(year|month|day)\b", ast.unparse(node)))
    return isinstance(node, ast.Call) and _get_function_name(node) in ("date", "datetime")


def _find_constants(nodes: list[ast.AST]) -> dict[str, ast.expr]:
    """Return the variables that are assigned once and read once, and so cannot have been mutated."""
    values: dict[str, list[ast.expr]] = {}
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            values.setdefault(node.targets[0].id, []).append(node.value)
    uses = [node.id for node in nodes if isinstance(node, ast.Name)]
    return {name: found[0] for name, found in values.items() if len(found) == 1 and uses.count(name) - len(found) == 1}


def _find_verbatim_content(nodes: list[ast.AST], calls: list[ast.Call]) -> Iterator[ast.AST]:
    """Yield file contents in which nothing is computed, and the values of the variables that they use."""
    constants = _find_constants(nodes)

    def resolve_sources(content: ast.expr) -> list[ast.AST] | None:
        found: list[ast.AST] = [content]
        for part in found:
            for name in (n.id for n in ast.walk(part) if isinstance(n, ast.Name) and n.id not in ("str", "dict")):
                if name not in constants or constants[name] in found:
                    return None
                found.append(constants[name])
        return found

    through_methods: list[list[ast.AST] | None] = []
    for call in calls:
        arguments = [*call.args, *(k.value for k in call.keywords if k.arg not in _SETTINGS)]
        if isinstance(call.func, ast.Name) and _get_function_name(call) in _WRITERS:
            for content in arguments[1 : 2 if _get_function_name(call) == "chart" else None]:
                yield from resolve_sources(content) or ()
        elif _get_function_name(call) in _WRITING_METHODS:
            through_methods += map(resolve_sources, arguments)
    if all(through_methods):  # otherwise they are headings among computed lines
        yield from (part for found in through_methods for part in found or ())
