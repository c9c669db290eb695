"""`@tool`: a function's signature and docstring become its schema and its validator."""

import enum
import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, update_wrapper
from typing import TYPE_CHECKING, Any, get_type_hints, overload

from desktop_agent.config import Config
from desktop_agent.core.errors import ToolError
from desktop_agent.core.messages import Example, Json
from desktop_agent.execution.session import ExecutionSession
from desktop_agent.operators.context import OperatorContext
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.history import History

if TYPE_CHECKING:
    from pydantic import BaseModel

# Maps a call's arguments to an approval question and its details.
ApprovalPromptBuilder = Callable[..., tuple[str, str]]
Cue = Callable[[str, str], bool]  # maps a request and its intent to whether a small model is offered the tool
_SCHEMA_KEYS = ("type", "description", "enum", "items", "anyOf", "properties", "required")  # all that Ollama keeps

_MAX_SCHEMA_DEPTH = 4
_IMPLIED_DEFAULTS = (inspect.Parameter.empty, None, "", ".", 0, 1)  # not worth their tokens in a schema


class Effect(enum.Enum):
    READ = "read"
    DRAFT = "draft"
    RUN = "run"  # changes the draft in a sandbox, and is an external action without one
    OUTSIDE = "outside"


@dataclass(frozen=True)
class ToolGroup:
    """Tools that stay out of the prompt until a model loads or selects the group."""

    name: str
    description: str  # a few words, since every prompt lists it


@dataclass(frozen=True)
class Context:
    """The chat state that is injected into a built-in tool."""

    config: Config
    requests: Sequence[str]  # every user request of this chat
    # Takes the question, the exact text and `Request.standing`; raises if denied.
    request_approval: Callable[[str, str, str], Awaitable[None]]
    chat_id: str = ""
    history: History | None = None
    links: dict[str, None] = field(default_factory=dict)  # web pages that were read, for the answer's sources
    # A tool that calls `request_approval` records its own actions.
    external_actions: list[str] = field(default_factory=list)
    page_cache: dict[str, tuple[str, str]] = field(default_factory=dict)  # source and text, by requested URL
    max_result_chars: int = 12_000
    # The images to show after this step, by path. None if the model has no vision.
    pending_images: dict[str, str] | None = None


class Tool:
    location_description = ""  # for `where_does_it_run`, if the work is done by another program

    def __init__(
        self,
        function: Callable[..., Any],
        effect: Effect = Effect.OUTSIDE,
        says: str = "",
        asks: ApprovalPromptBuilder | None = None,
        cue: Cue | None = None,
        example: Example | None = None,
        *,
        group: ToolGroup | None = None,
        needs_vision: bool = False,
    ) -> None:
        """`says` is the step's summary for the user, with `{argument}` fields.

        A tool with a `group` loads on demand. A small model is shown a tool with a `cue` only for the requests that
        the cue accepts, together with the `example`.
        """
        update_wrapper(self, function)
        self.function = function
        self.effect = effect
        self.name = function.__name__
        self.asks = asks
        self.cue = cue
        self.example = example
        self.group = group
        self.needs_vision = needs_vision
        self.says = says or f"Used {self.name.replace('_', ' ')}"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def bind_arguments(self, args: Json) -> Callable[[], Any]:
        """Return the function with `args` applied, also to its positional-only parameters."""
        parameters = inspect.signature(self.function).parameters.items()
        positional_names = [name for name, parameter in parameters if parameter.kind is parameter.POSITIONAL_ONLY]
        keywords = {name: value for name, value in args.items() if name not in positional_names}
        return partial(self.function, *(args[name] for name in positional_names), **keywords)

    @cached_property
    def injected(self) -> dict[str, type]:
        """The parameters that the executor supplies. They are not in the schema."""
        hints = get_type_hints(self.function).items()
        return {name: hint for name, hint in hints if hint in (Workspace, ExecutionSession, Context, OperatorContext)}

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        provided = inspect.signature(self.function).parameters.items()
        return {
            name: parameter
            for name, parameter in provided
            if name not in self.injected and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        }

    @cached_property
    def schema(self) -> Json:
        import docstring_parser

        doc = docstring_parser.parse(inspect.getdoc(self.function) or "")
        descriptions = {param.arg_name: param.description or "" for param in doc.params}
        full_schema = self._argument_model.model_json_schema()
        parameters: Json = {"type": "object", "properties": {}} | simplify_schema(
            full_schema, full_schema.get("$defs", {})
        )
        for name, node in parameters["properties"].items():
            default = self.parameters[name].default
            sentences = [descriptions.get(name)]
            if default is True or default not in _IMPLIED_DEFAULTS:
                sentences.append(f"Default: {default!r}.")
            if text := " ".join(filter(None, sentences)):
                node["description"] = text
        description = " ".join((doc.description or "").split())
        return {
            "type": "function",
            "function": {"name": self.name, "description": description, "parameters": parameters},
        }

    @property
    def signature(self) -> str:
        """A small model fills in every parameter that it is shown, so it is not shown the keyword-only ones."""
        names = [
            name
            for name, parameter in self.parameters.items()
            if parameter.kind != parameter.KEYWORD_ONLY or parameter.default is parameter.empty
        ]
        return f"{self.name}({', '.join(names)}): {self.schema['function']['description']}"

    def validate(self, args: Json) -> Json:
        """Arguments that the function does not have are dropped."""
        from pydantic import ValidationError

        # Models pass None for what they mean to leave out.
        optional = {name for name, parameter in self.parameters.items() if parameter.default is not parameter.empty}
        provided = {name: value for name, value in args.items() if value is not None or name not in optional}
        try:
            validated = self._argument_model.model_validate(provided)
        except ValidationError as error:
            details = "; ".join(f"{issue['loc'][0]}: {issue['msg']}" for issue in error.errors())
            raise ToolError(f"Wrong arguments for {self.name}({', '.join(self.parameters)}). {details}.") from error
        return {name: getattr(validated, f"field_{name}") for name in self.parameters}

    @cached_property
    def _argument_model(self) -> type[BaseModel]:
        from pydantic import ConfigDict, Field, create_model

        hints = get_type_hints(self.function, include_extras=True)
        # The prefix lets a parameter be called `json`, `copy` or `schema`.
        fields: dict[str, Any] = {
            f"field_{name}": (
                hints.get(name, Any),
                Field(... if parameter.default is parameter.empty else parameter.default, alias=name),
            )
            for name, parameter in self.parameters.items()
        }
        return create_model(self.name, __config__=ConfigDict(coerce_numbers_to_str=True), **fields)


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    *,
    effect: Effect = ...,
    says: str = ...,
    asks: ApprovalPromptBuilder | None = ...,
    cue: Cue | None = ...,
    example: Example | None = ...,
    group: ToolGroup | None = ...,
    needs_vision: bool = ...,
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    effect: Effect = Effect.OUTSIDE,
    says: str = "",
    asks: ApprovalPromptBuilder | None = None,
    cue: Cue | None = None,
    example: Example | None = None,
    group: ToolGroup | None = None,
    needs_vision: bool = False,
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a typed function a tool. Unless `effect` says otherwise, its call is an external action with no undo."""
    build_tool = partial(
        Tool, effect=effect, says=says, asks=asks, cue=cue, example=example, group=group, needs_vision=needs_vision
    )
    return build_tool(function) if function else build_tool


def simplify_schema(node: Json, definitions: Json, depth: int = 0) -> Json:
    if "$ref" in node:
        target = definitions[node["$ref"].rpartition("/")[2]]
        return simplify_schema(target, definitions, depth + 1) if depth < _MAX_SCHEMA_DEPTH else {"type": "object"}
    simplified = {key: node[key] for key in _SCHEMA_KEYS if key in node}
    if "items" in simplified:
        simplified["items"] = simplify_schema(simplified["items"], definitions, depth)
    if "properties" in simplified:
        simplified["properties"] = {
            name: simplify_schema(item, definitions, depth) for name, item in simplified["properties"].items()
        }
    if options := node.get("anyOf") or node.get("oneOf"):
        first, *others = [
            simplify_schema(option, definitions, depth) for option in options if option.get("type") != "null"
        ]
        simplified.pop("anyOf", None)
        simplified |= first if all(other == first for other in others) else {"anyOf": [first, *others]}
    return simplified
