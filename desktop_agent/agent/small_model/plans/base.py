"""The input and the output of a planner."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from posixpath import basename, splitext
from typing import TYPE_CHECKING, Any

from desktop_agent.agent.context.request_context import RequestContext
from desktop_agent.agent.small_model.few_shot import load_examples
from desktop_agent.core.changes import iterate_parents
from desktop_agent.core.messages import Call, Json
from desktop_agent.core.naming import make_unique_name
from desktop_agent.operators.context import OperatorContext
from desktop_agent.operators.inference import Completion, enum_of, pick_best
from desktop_agent.operators.name_matching import build_word_matcher, split_words
from desktop_agent.operators.select import FileSelection
from desktop_agent.workspace.contents import TABLES, get_suffix

if TYPE_CHECKING:
    from desktop_agent.models.intents.classifier import Intent

_MAX_PLAIN_WORDS = 2
_LIKELY = 0.6
UNLIKELY = 0.1
_MODEL_VOTE_WEIGHT = 2  # how much likelier an option becomes when the model chooses it


@dataclass(frozen=True)
class Plan:
    """Calls to run in order. A plan without calls only gives `answer`."""

    description: str = ""
    calls: tuple[Call, ...] = ()
    answer: str = ""  # replaces the text of the calls' results
    doubts: tuple[str, ...] = ()
    needs_approval: bool = False


class PlanRefused(Exception):
    """The request rests on a false premise. `plan` says so, and no other planner or script is tried."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan.answer)
        self.plan = plan


@dataclass(frozen=True)
class PlanInput:
    operators: OperatorContext
    request: RequestContext
    output: str = ""  # the full name of the new file that the request names
    probabilities: Mapping[str, float] = field(default_factory=dict)  # of each action
    instructions: str = ""  # the workspace's standing instructions

    @property
    def text(self) -> str:
        return self.request.text

    @property
    def intent(self) -> Intent:
        from desktop_agent.models.intents.classifier import classify_request  # numpy is slow to import

        return classify_request(self.text)

    def get_likely(self, attribute: str) -> str:
        """The value of an attribute of `intent`, or "" if none stands out."""
        return next((value for value, share in self.intent[attribute].items() if share >= _LIKELY), "")

    @property
    def text_without_names(self) -> str:
        text = self.text.casefold()
        for name in (*self.request.named_files, *map(basename, self.request.named_files), *self.request.absent_names):
            text = text.replace(name.casefold(), " ")
        return text

    @property
    def is_plain(self) -> bool:
        """Whether the request names a file, and has too few other words to hold a condition or an exception."""
        return bool(self.request.named_files) and len(re.findall(r"\w+", self.text_without_names)) <= _MAX_PLAIN_WORDS

    @property
    def tables(self) -> list[str]:
        return [path for path in self.list_files_in_scope() if get_suffix(path) in TABLES]

    @property
    def documents(self) -> list[str]:
        return [path for path in self.list_files_in_scope() if get_suffix(path) not in TABLES]

    @property
    def source_folder(self) -> str:
        """The only one of `source_folders`, if there is exactly one."""
        folders = self.source_folders
        return folders[0] if len(folders) == 1 else ""

    @property
    def source_folders(self) -> list[str]:
        """The outermost folders that the request names and that have files."""
        named = self.request.named_folders
        outermost = [name for name in named if set(iterate_parents(name)).isdisjoint(named)]
        return [name for name in outermost if any(path.startswith(f"{name}/") for path in self.request.files)]

    def list_files_in_scope(self) -> list[str]:
        prefix = f"{self.source_folder}/".removeprefix("/")
        return [path for path in self.request.files if path.startswith(prefix) or path in self.request.referenced_files]

    def get_output(self, default: str) -> str:
        stem, suffix = splitext(default)
        return self.output or make_unique_name(stem, self.request.files.__contains__, suffix=suffix)

    def is_grounded(self, phrase: str) -> bool:
        """Whether `phrase` has a word of the request. A model fills an optional slot with anything it has seen."""
        return any(map(build_word_matcher(self.text), split_words(phrase))) or (phrase != "" and phrase in self.text)

    async def fill(
        self, properties: Mapping[str, Json], *, context: str = "", examples: str = "", question: str = ""
    ) -> Completion:
        """Ask for `properties` of the request. `examples` is a key of few_shot.json."""
        lines = []
        for example in load_examples(examples) if examples else ():
            shown = {key: value for key, value in example["values"].items() if key in properties} or example["values"]
            lines.append(f"Task: {example['request']}\n{json.dumps(shown, ensure_ascii=False)}")
        if lines:
            lines = ["Examples of tasks as JSON:", *lines, ""]
        # Without examples the task comes first, so that the server has it cached for the next question.
        parts = [context, f"Task: {self.text}"] if examples else [f"Task: {self.text}", context]
        lines += filter(None, [self.instructions, *parts])
        lines.append(f"{question} As JSON: {', '.join(properties)}".strip())
        return await self.operators.inference.fill(["\n".join(lines)], properties)

    async def choose_option(
        self,
        key: str,
        options: Mapping[str, str],
        prior: Mapping[str, float] | None = None,
        *,
        context: str = "",
        examples: str = "",
    ) -> str:
        """The likeliest name of `options`. The model votes on their phrases, if that can outweigh `prior`."""
        weights = {name: prior[name] if prior else 1 for name in options}
        best = pick_best(weights, "")
        names = {options[name]: name for name in options if weights[name] * _MODEL_VOTE_WEIGHT > weights[best]}
        if len(names) <= 1:
            return best
        question = f"Choose one of {json.dumps(list(names), ensure_ascii=False)}."
        return names[
            (await self.fill({key: enum_of(list(names))}, context=context, question=question, examples=examples))[key]
        ]

    def with_text(self, text: str) -> PlanInput:
        """For a question about one phrase of the request, since the model is reliable only on a short text."""
        return replace(self, request=replace(self.request, text=text), instructions="")

    async def ask(self, key: str, schema: Json, *, context: str = "") -> Any:
        return (await self.fill({key: schema}, context=context))[key]


def build_call(name: str, /, **args: Any) -> Call:
    """A call whose arguments are plain JSON, without those that are empty."""
    plain = {
        key: _drop_empty(asdict(value)) if isinstance(value, FileSelection) else value for key, value in args.items()
    }
    return Call(name, json.loads(json.dumps(_drop_empty(plain))))


def build_script_call(function: str, /, *args: object) -> Call:
    return Call("run_script", {"code": f"{function}({', '.join(map(repr, args))})"})


def _drop_empty(values: Json) -> Json:
    return {key: value for key, value in values.items() if value not in ("", (), [], 0, None, "any")}
