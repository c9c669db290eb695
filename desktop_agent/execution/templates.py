"""Command templates. A value is never part of the shell's source, so it cannot be taken for syntax."""

import json
import re
import shlex

from desktop_agent.core.messages import Json
from desktop_agent.places.provider import ComputeError

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TOKEN = re.compile(rf"{_PLACEHOLDER.pattern}|\$\(\(|\$\(|.", re.DOTALL)
_CLOSING_DELIMITERS = {"'": "'", '"': '"', "$(": ")", "(": ")", "$((": ")"}


def render_template(template: str, args: Json, *, has_shell: bool) -> str:
    names = list(dict.fromkeys(_PLACEHOLDER.findall(template)))
    if missing := [name for name in names if name not in args]:
        raise ComputeError(f"The template has {{{{{missing[0]}}}}}, but the tool's arguments are: {', '.join(args)}.")
    values = {name: _format_value(args[name]) for name in names}
    if not has_shell:
        words = shlex.split(_PLACEHOLDER.sub(r"{{\1}}", template))
        return shlex.join(_PLACEHOLDER.sub(lambda match: values[match[1]], word) for word in words)
    assignments = [f"value_{index}={shlex.quote(values[name])}" for index, name in enumerate(names)]
    return "; ".join([*assignments, _substitute_variables(template, values)])


def _substitute_variables(template: str, values: dict[str, str]) -> str:
    """Replace each placeholder with a variable reference, quoted for its context."""
    pieces = []
    open_delimiters = [""]
    is_escaped = False
    for match in _TOKEN.finditer(template):
        token = match[0]
        delimiter = open_delimiters[-1]
        if match[1]:
            if "$((" in open_delimiters and not re.fullmatch(r"-?[0-9]+", values[match[1]]):  # arithmetic re-evaluates
                raise ComputeError(f"{match[1]} is used in arithmetic, so it must be a whole number.")
            variable = f"${{value_{list(values).index(match[1])}}}"
            token = _quote_variable(variable, open_delimiters)
        elif is_escaped:
            pass
        elif token == _CLOSING_DELIMITERS.get(delimiter):
            open_delimiters.pop()
        elif delimiter != "'" and token in _CLOSING_DELIMITERS and (delimiter != '"' or token.startswith("$")):
            open_delimiters += [token, "("] if token == "$((" else [token]
        is_escaped = token == "\\" and not is_escaped and delimiter != "'"
        pieces.append(token)
    return "".join(pieces)


def _quote_variable(variable: str, open_delimiters: list[str]) -> str:
    if open_delimiters[-1] == '"' or "$((" in open_delimiters:
        return variable
    if open_delimiters[-1] == "'":
        return f"'\"{variable}\"'"
    return f'"{variable}"'


def _format_value(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, default=str)
