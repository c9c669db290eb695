"""A routine and its runs, as data."""

import uuid
from dataclasses import dataclass, field, replace
from posixpath import dirname, normpath
from typing import Literal

from desktop_agent.core.evidence import Record
from desktop_agent.core.messages import Json
from desktop_agent.core.mounts import Folder
from desktop_agent.routines.parameters import Blank
from desktop_agent.routines.triggers import Arrival, Schedule

State = Literal["running", "waiting", "done", "stopped"]
Columns = dict[str, Literal["numbers", "dates", "text", "nothing"]]  # in the table's order


def _generate_id() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Step:
    tool: str
    args: Json
    description: str = ""  # the plan's sentence, if the step came from a typed plan

    @property
    def text(self) -> str:
        code = self.args.get("code") or self.args.get("command")
        return str(code or f"{self.tool}({', '.join(map(repr, self.args.values()))})")

    @property
    def reads_unseen(self) -> bool:
        """Whether it may run in a sandbox, where the app cannot tell which files it opens."""
        return self.tool.startswith("execute") or (self.tool == "run_script" and "import " in self.text)


@dataclass(frozen=True)
class Recipe:
    """The steps of a task, and the schemas of its inputs."""

    task: str  # the request that it answers: a routine with any other request goes to the model
    steps: tuple[Step, ...]
    tables: dict[str, Columns] = field(default_factory=dict)  # by path
    chosen_endings: tuple[str, ...] = ()  # that the code names because such files were there
    known_endings: dict[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # the suffixes of all files at recording time, by directory


@dataclass(frozen=True)
class Routine:
    name: str
    task: str
    workspace: str
    when: Schedule | Arrival | None = None  # None runs only on request
    paused: bool = False
    may_move: bool = False  # moves, renames and new files need no approval
    use_model: bool = False  # even if there is a recipe
    blanks: tuple[Blank, ...] = ()
    recipe: Recipe | None = None
    why_model: str = ""  # why there is no recipe, or why it is not used until the user enables it
    folders: tuple[Folder, ...] = ()
    id: str = field(default_factory=_generate_id)

    @property
    def replays(self) -> bool:
        return bool(self.recipe and self.recipe.task == self.task and not self.use_model)

    @property
    def takes_a_file(self) -> bool:
        return any(blank.means == "the new file" for blank in self.blanks)

    def for_each_file(self) -> Routine:
        """Bind the first file that the request names, preferably in the watched directory, to the arriving file."""
        names = [blank for blank in self.blanks if not blank.form]
        if self.takes_a_file or not names:
            return self
        folder = self.when.folder if isinstance(self.when, Arrival) else "."
        first = next((blank for blank in names if (dirname(blank.was) or ".") == normpath(folder)), names[0])
        return replace(self, blanks=tuple(Blank(b.was, "the new file") if b is first else b for b in self.blanks))


@dataclass(frozen=True)
class Run:
    routine: str  # its id
    name: str
    workspace: str
    time: float
    files: tuple[str, ...] = ()  # that arrived
    replayed: bool = False
    state: State = "running"
    message: str = ""
    errand: int | None = None  # the id of its receipt
    in_inbox: bool = False
    id: str = field(default_factory=_generate_id)  # also the id of its chat, while it runs
    task: str = ""  # of its receipt
    records: tuple[Record, ...] = ()  # the evidence for a waiting draft
