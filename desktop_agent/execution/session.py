"""One task's use of a place. Each command sees the changes that earlier ones made in the draft."""

import asyncio
import contextlib
import re
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from desktop_agent.core.errors import SetupError, ToolError
from desktop_agent.core.events import Emit, Event
from desktop_agent.core.messages import Json
from desktop_agent.execution import templates
from desktop_agent.execution.backend import MAX_OUTPUT_CHARS, Isolation, Job, Runner
from desktop_agent.execution.environment import Environment, save_approved_packages
from desktop_agent.execution.process import ProcessResult
from desktop_agent.execution.tool_place import BackendPlace, ToolPlace
from desktop_agent.places.provider import ComputeError, UnavailableError
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.path_policy import PathPolicy

_MODULE_NOT_FOUND = re.compile(r"^ModuleNotFoundError: No module named '([A-Za-z]\w{0,60})'$", re.MULTILINE | re.ASCII)
_PACKAGE_BY_MODULE = {
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "Crypto": "pycryptodome",
    "docx": "python-docx",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "fpdf": "fpdf2",
    "odf": "odfpy",
    "PIL": "pillow",
    "pptx": "python-pptx",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


class Ask(Protocol):
    async def __call__(self, question: str, details: str, *, insists: bool) -> None:
        """Raise `ToolError` if the user denies it. With `insists`, approval is required even for `confirm=False`."""


async def _ask_without_user(question: str, details: str, *, insists: bool) -> None:
    if insists:
        raise ToolError(f"This needs a yes, and nobody could be asked: {question}")


class ExecutionSession:
    """`load` returns the environment on first use. `router` is a custom place that receives each call."""

    def __init__(
        self,
        place: BackendPlace,
        draft: Draft,
        load: Callable[[], Environment] = Environment,
        emit: Emit = lambda event: None,
        ask: Ask = _ask_without_user,
        *,
        offers_packages: bool = False,
        router: ToolPlace | None = None,
    ) -> None:
        self.place = place
        self.router = router
        self.emit = emit
        self._draft = draft
        self._load_environment = load
        self._ask = ask
        self._offers_packages = offers_packages
        # Scripts often have unused imports. If set, the model gets one retry before the user is asked to install.
        self.retries_before_install = False
        self._missing_packages: set[str] = set()
        self._runner: Runner | None = None

    @cached_property
    def environment(self) -> Environment:
        """The first use blocks."""
        try:
            return self._load_environment()
        except (ValueError, SetupError) as error:
            raise UnavailableError(str(error)) from error

    async def get_isolation(self) -> Isolation:
        return await asyncio.to_thread(lambda: self.place.backend.terms(self._draft.path_policy, self.environment))

    async def prepare(self) -> None:
        """Get the user's consent before the place receives their files or runs the workspace's setup commands."""
        questions = await asyncio.to_thread(lambda: self.place.backend.questions(self._draft, self.environment))
        if self.environment.is_offline and (await self.get_isolation()).reach != "none":
            raise ToolError("Offline is on, and nothing here can keep a command off the network. Use the file tools.")
        for question in questions:
            if question.key not in self.place.granted:
                await self._ask(question.text, await asyncio.to_thread(question.details), insists=question.is_required)
                self.place.granted.add(question.key)

    async def run_command(
        self, command: str, timeout: float | None = None, keep: int = MAX_OUTPUT_CHARS
    ) -> ProcessResult:
        return await self._run(Job(command, timeout or 0, max_output_chars=keep))

    async def run_code(
        self, code: str, timeout: float | None = None, names: Mapping[str, object] = {}, keep: int = MAX_OUTPUT_CHARS
    ) -> ProcessResult:
        return await self._run(
            Job(textwrap.dedent(code), timeout or 0, is_code=True, names=names, max_output_chars=keep)
        )

    async def render_template(self, name: str, args: Json) -> str:
        """The command line that results from the template of the tool `name`."""
        return templates.render_template(
            self.place.commands[name], args, has_shell=bool((await self.get_isolation()).sandbox)
        )

    async def run_template(self, name: str, args: Json) -> str:
        outcome = await self.run_command(await self.render_template(name, args))
        if not outcome.ok:
            raise ComputeError(
                f"The command for {name} failed on {self.place.place_name}. {outcome.describe_failure()}"
            )
        return outcome.stdout.removesuffix("\n")

    def close(self) -> None:
        if self._runner:
            self._runner.close()

    async def _run(self, job: Job) -> ProcessResult:
        isolation = await self.get_isolation()
        environment = self.environment
        if "\0" in job.text and not job.is_code:
            raise ToolError("A command cannot hold a NUL character.")
        max_seconds = environment.limits.timeout_seconds
        job = replace(
            job, timeout_seconds=min(job.timeout_seconds, max_seconds) if job.timeout_seconds > 0 else max_seconds
        )
        runner = self._runner = self._runner or self.place.backend.open(self._draft, self._make_threadsafe_emit())
        checkpoint = self._draft.create_snapshot()
        outcome = await runner.run(job, environment)
        while isolation.is_contained and (package := self._find_package_to_offer(outcome)):
            question = f"This step needs the Python package {package}. Install it privately, for this folder?"
            details = f"pip install {package}\n\nThe model chose this name, and anyone can publish a package."
            try:
                await self._ask(question, details, insists=True)
            except ToolError as denial:
                return outcome.with_note(f"The user was asked about installing {package}. {denial}")
            self._draft.restore_snapshot(checkpoint)
            extended_environment = replace(
                self.environment, approved_packages=(*self.environment.approved_packages, package)
            )
            try:
                outcome = await runner.run(job, extended_environment)
            except UnavailableError as error:
                raise ToolError(f"{error}\nDo it without {package}.") from error
            self.environment = extended_environment
            await asyncio.to_thread(save_approved_packages, self._draft.root, extended_environment.approved_packages)
        return outcome

    def _find_package_to_offer(self, outcome: ProcessResult) -> str | None:
        match = _MODULE_NOT_FOUND.search(outcome.stderr) if self._offers_packages and not outcome.ok else None
        if not match or match[1] in sys.stdlib_module_names or self.environment.is_restricted:
            return None
        package = _PACKAGE_BY_MODULE.get(match[1], match[1].rstrip("_"))
        if package in self.environment.approved_packages or self.environment.is_offline:
            return None
        if self.retries_before_install and package not in self._missing_packages:
            self._missing_packages.add(package)
            return None
        return package

    def _make_threadsafe_emit(self) -> Emit:
        loop = asyncio.get_running_loop()

        def emit(event: Event) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self.emit, event)

        return emit


@contextlib.contextmanager
def open_empty_draft() -> Iterator[Draft]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        (root := Path(temporary_directory, "work")).mkdir()
        yield Draft(PathPolicy(root), BlobStore(Path(temporary_directory)))


@contextlib.contextmanager
def open_empty_session(place: BackendPlace, environment: Environment) -> Iterator[ExecutionSession]:
    """A session on an empty temporary workspace."""
    with (
        open_empty_draft() as draft,
        contextlib.closing(ExecutionSession(place, draft, lambda: environment)) as session,
    ):
        yield session
