"""Translation of valid Python that the contained interpreter lacks. Each rewrite keeps its meaning in CPython."""

import ast
import textwrap
from collections.abc import Collection, Iterator
from functools import cached_property

from desktop_agent.core.errors import ToolError

AVAILABLE_MODULES = frozenset(
    {
        *("base64", "bisect", "collections", "copy", "csv", "dataclasses", "datetime", "decimal", "difflib"),
        *("fnmatch", "functools", "glob", "hashlib", "itertools", "json", "math", "os", "pathlib", "random", "re"),
        *("shutil", "statistics", "string", "sys", "textwrap", "time", "typing", "unicodedata"),
    }
)
# A script may use these names without defining them.
_PREDEFINED_NAMES = {
    **{name: f"import {name}" for name in AVAILABLE_MODULES - {"copy", "string"}},
    "Path": "from pathlib import Path",
    "Counter": "from collections import Counter",
    "defaultdict": "from collections import defaultdict",
    "date": "from datetime import date",
    "timedelta": "from datetime import timedelta",
    "mean": "from statistics import mean",
    "average": "from statistics import mean as average",
    "count": "count = _count_items",
}
_DATETIME_MODULE_MEMBERS = {"datetime", "date", "timedelta", "timezone", "time"}
_CALLBACK_BUILTINS = {"max": "_select", "min": "_select", "sorted": "_select", "map": "_map", "filter": "_filter"}
# The interpreter's own built-ins cannot call a host function such as `size`, so these call it for them.
PRELUDE = """
def _select(builtin, *arguments, key=None, _list=list, _len=len, _range=range, _isinstance=isinstance, **options):
    items = _list(arguments[0] if _len(arguments) == 1 else arguments)
    if key is None or not items:
        return builtin(items, **options)
    keys = [key(item) for item in items]
    selection = builtin(_range(_len(items)), key=lambda index: keys[index], **options)
    return [items[index] for index in selection] if _isinstance(selection, _list) else items[selection]
def _sort(items, _sorted=sorted, **options):
    items[:] = _select(_sorted, items, **options)
def _map(function, *iterables, _zip=zip, _iter=iter, **options):
    return _iter([function(*items) for items in _zip(*iterables, **options)])
def _filter(function, items, _iter=iter):
    return _iter([item for item in items if (item if function is None else function(item))])
def _print(*values, file=None, sep=None, end=None, flush=False, _str=str):
    if file is None:
        print(*values, sep=sep, end=end)
    else:
        text = (" " if sep is None else sep).join([_str(value) for value in values])
        file.write(text + ("\\n" if end is None else end))
def _delete_item(container, key):
    container.pop(key)
def _delete_slice(items, start, stop, step, _list=list, _len=len, _range=range, _set=set):
    indexes = _list(_range(_len(items)))
    deleted = _set(indexes[start:stop:step])
    items[:] = [items[index] for index in indexes if index not in deleted]
def _count_items(items, _list=list, _len=len, _str=str):
    if isinstance(items, _str):
        raise TypeError("count takes a list, such as files(pattern) or table(path).")
    return _len(_list(items))
def _restore_function(value, host_function, _type=type):
    return value if _type(value) is _type(_select) else host_function
_iterate = iter
"""


class Script:
    def __init__(self, code: str, function_names: Collection[str]) -> None:
        """`function_names` are the host functions that the script may call."""
        self.code = textwrap.dedent(code)
        self._function_names = set(function_names)
        try:
            self._nodes = list(ast.walk(ast.parse(self.code, "script")))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ToolError(f"SyntaxError: {error}") from error
        self._loaded_names = {
            node.id for node in self._nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        }
        self._bound_names = {name for node in self._nodes for name in _list_bound_names(node)}

    @cached_property
    def missing_modules(self) -> list[str]:
        """The modules that the script imports and uses, and that the interpreter lacks."""
        modules = set()
        for node in self._nodes:
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                module = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
                if alias.name == "*" or (alias.asname or alias.name).partition(".")[0] in self._loaded_names:
                    modules.add(module.partition(".")[0])
        return sorted(modules - AVAILABLE_MODULES)

    @cached_property
    def used_functions(self) -> list[str]:
        """The host functions that the script calls, or refers to without defining them."""
        calls = (node.func for node in self._nodes if isinstance(node, ast.Call))
        called_names = {function.id for function in calls if isinstance(function, ast.Name)}
        definitions = (node for node in self._nodes if isinstance(node, ast.FunctionDef | ast.alias))
        called_names -= {name for node in definitions for name in _list_bound_names(node)}
        return sorted(self._function_names & (called_names | (self._loaded_names - self._bound_names)))

    def list_implicit_imports(self) -> dict[str, str]:
        """For each predefined name that the script uses without defining it, the statement that defines it."""
        names = (self._loaded_names - self._bound_names - self._function_names) & _PREDEFINED_NAMES.keys()
        statements = {name: _PREDEFINED_NAMES[name] for name in sorted(names)}
        attributes = (node for node in self._nodes if isinstance(node, ast.Attribute))
        members = {node.attr for node in attributes if isinstance(node.value, ast.Name) and node.value.id == "datetime"}
        if "datetime" in names and members.isdisjoint(_DATETIME_MODULE_MEMBERS):
            statements["datetime"] = "from datetime import datetime"
        return statements

    def translate(self) -> str:
        """The source for the interpreter, which has run `PRELUDE` and may hold variables of earlier scripts."""
        lines = [
            f"try:\n    {name}\nexcept NameError:\n    {statement}"
            for name, statement in self.list_implicit_imports().items()
        ]
        # An earlier script's `files = files()` must not hide the function from this one.
        called_names = {ast.unparse(node.func) for node in self._nodes if isinstance(node, ast.Call)}
        lines += [
            f"{name} = _restore_function({name}, _host_{name})" for name in sorted(called_names & self._function_names)
        ]
        tree = _Translator(self._bound_names).visit(ast.parse(self.code))
        return "\n".join([*lines, ast.unparse(ast.fix_missing_locations(tree))])


class _Translator(ast.NodeTransformer):
    def __init__(self, bound_names: set[str]) -> None:
        self._bound_names = bound_names

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.AST:
        """The interpreter evaluates a generator expression to a list, which `next` rejects."""
        self.generic_visit(node)
        return _build_call("_iterate", node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute):
            return self._translate_method_call(node, node.func)
        if isinstance(node.func, ast.Name) and node.func.id not in self._bound_names:
            return self._translate_builtin_call(node, node.func.id)
        return node

    def visit_Delete(self, node: ast.Delete) -> ast.AST | list[ast.stmt]:
        """`del name` is left as it is, and the interpreter reports it as unsupported."""
        targets = [target for target in node.targets if isinstance(target, ast.Subscript)]
        if len(targets) != len(node.targets):
            return node
        statements: list[ast.stmt] = []
        for target in targets:
            self.generic_visit(target)
            if isinstance(target.slice, ast.Slice):
                bounds = (
                    bound or ast.Constant(None) for bound in (target.slice.lower, target.slice.upper, target.slice.step)
                )
                statements.append(ast.Expr(_build_call("_delete_slice", target.value, *bounds)))
            else:
                statements.append(ast.Expr(_build_call("_delete_item", target.value, target.slice)))
        return statements

    def visit_Import(self, node: ast.Import) -> ast.AST:
        """A script that uses a missing module never gets here, so such an import has no effect."""
        node.names = [alias for alias in node.names if alias.name.partition(".")[0] in AVAILABLE_MODULES]
        return node if node.names else ast.Pass()

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        return node if (node.module or "").partition(".")[0] in AVAILABLE_MODULES else ast.Pass()

    def _translate_builtin_call(self, node: ast.Call, name: str) -> ast.AST:
        if name in ("map", "filter") and node.args:
            node.args[0] = self._wrap_method_reference(node.args[0])
            node.func = ast.Name(_CALLBACK_BUILTINS[name])
        elif name in _CALLBACK_BUILTINS and self._translate_key(node):
            node.args.insert(0, node.func)
            node.func = ast.Name(_CALLBACK_BUILTINS[name])
        elif name == "print" and (file := _find_keyword(node, "file")):
            if ast.unparse(file.value) not in ("sys.stdout", "sys.stderr"):
                node.func = ast.Name("_print")
        elif name == "open":
            mode = node.args[1] if len(node.args) > 1 else getattr(_find_keyword(node, "mode"), "value", None)
            is_reading = mode is None or (isinstance(mode, ast.Constant) and mode.value in ("r", "rt"))
            _drop_default_encoding(node, is_reading=is_reading)
        return node

    def _translate_method_call(self, node: ast.Call, method: ast.Attribute) -> ast.AST:
        if method.attr in self._bound_names:  # the script defines a method of this name
            return node
        if method.attr == "sort" and not node.args and self._translate_key(node):
            return ast.Call(ast.Name("_sort"), [method.value], node.keywords)
        if method.attr == "writelines":
            method.attr = "write"
            node.args = [ast.Call(ast.Attribute(ast.Constant(""), "join"), node.args, [])]
        elif method.attr in ("read_text", "write_text"):
            _drop_default_encoding(node, is_reading=method.attr == "read_text")
        return node

    def _translate_key(self, node: ast.Call) -> bool:
        """Return whether the call has a `key` argument."""
        key = _find_keyword(node, "key")
        if key:
            key.value = self._wrap_method_reference(key.value)
        return key is not None

    def _wrap_method_reference(self, node: ast.expr) -> ast.expr:
        """The interpreter can call a method of a built-in type, but cannot pass it as a value."""
        if not isinstance(node, ast.Attribute):
            return node
        owner = ast.unparse(node.value)
        if owner in ("str", "bytes", "list", "dict") and owner not in self._bound_names:
            source = f"lambda _self, *_args: _self.{node.attr}(*_args)"
        else:
            source = f"(lambda _self: lambda *_args: _self.{node.attr}(*_args))({owner})"
        return ast.parse(source, mode="eval").body


def _drop_default_encoding(node: ast.Call, *, is_reading: bool) -> None:
    """Drop the arguments that ask for what the interpreter does anyway. It rejects any other encoding."""
    defaults = ("utf-8", "utf8", "utf-8-sig") if is_reading else ("utf-8", "utf8")
    encoding = _find_keyword(node, "encoding")
    if encoding and isinstance(encoding.value, ast.Constant) and str(encoding.value.value).lower() in defaults:
        node.keywords.remove(encoding)
    if is_reading and (errors := _find_keyword(node, "errors")):  # the encoding is detected, so decoding never fails
        node.keywords.remove(errors)


def _find_keyword(node: ast.Call, name: str) -> ast.keyword | None:
    return next((keyword for keyword in node.keywords if keyword.arg == name), None)


def _build_call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name), list(arguments), [])


def _list_bound_names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.arg):
        yield node.arg
    elif isinstance(node, ast.alias):
        yield (node.asname or node.name).partition(".")[0]
