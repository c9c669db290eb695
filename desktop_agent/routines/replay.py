"""The strategy that runs a routine's saved steps. The model only answers the operators' per-document questions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from desktop_agent.agent.context.request_context import RequestContext
from desktop_agent.agent.strategy import Answer, Verdict
from desktop_agent.agent.validation.step import StepResult
from desktop_agent.core import formatting
from desktop_agent.core.errors import RunStopped, ToolError
from desktop_agent.core.messages import Call, ModelCapabilities, OnChunk, Prompt, Reply
from desktop_agent.operators.context import OperatorContext
from desktop_agent.operators.select import match_pattern, select_files
from desktop_agent.routines.parameters import ParameterBinder
from desktop_agent.routines.plan import OPERATORS, ORGANIZE_FILES, FilingPlan
from desktop_agent.routines.replay_workspace import ReplayWorkspace
from desktop_agent.routines.routine import Recipe, Step

_MAX_ERROR_CHARS = 400
_OUTPUT_PARAMETERS = ("output", "save_as")


class NullModel:
    """The model of a replay that has no questions, which therefore runs without a server."""

    async def prepare(self) -> ModelCapabilities:
        return ModelCapabilities("saved steps", capable=True, context_size=1_000_000)

    def widen(self) -> int | None:
        return None

    async def reply(self, prompt: Prompt, on_chunk: OnChunk) -> Reply:
        raise RunStopped("blocked", "A saved step needs the model. Choose Ask the model.")


class ReplayStrategy:
    """Stops at the first step that fails. With `new_files`, a filing step acts on those files only."""

    def __init__(
        self, recipe: Recipe, binder: ParameterBinder, new_files: Sequence[str], operators: OperatorContext
    ) -> None:
        assert isinstance(operators.workspace, ReplayWorkspace)
        self._workspace = operators.workspace
        self._operators = operators
        self._recipe = recipe
        self._binder = binder
        self._new_files = set(new_files)
        self._remaining_steps: Iterator[Step] | None = None
        self._replaced_output = ""
        self._answer = Answer("")

    async def query_model(self, request: RequestContext) -> Reply:
        try:
            call = await self._operators.run_blocking(self._prepare_next_call)
        except ToolError as error:
            raise RunStopped("blocked", str(error)) from error
        return Reply("", (call,) if call else ())

    async def judge_step(self, step: StepResult) -> Verdict:
        if not step.results:
            return Verdict(answer=replace(self._answer, text=self._answer.text or "There was nothing to do."))
        (result,) = step.results
        if not result.ok:
            cause = formatting.truncate_middle(result.content.strip(), _MAX_ERROR_CHARS)
            raise RunStopped("blocked", self._workspace.problem or f"A saved step failed: {cause}")
        if self._replaced_output and not await self._operators.run_blocking(
            self._workspace.exists, self._replaced_output
        ):
            raise RunStopped("blocked", f"There was no result, so {self._replaced_output} was left as it is.")
        if result.evidence:  # A script's warnings are about its code, which the user has already accepted.
            self._answer = Answer(result.evidence.text, self._answer.evidence.with_step(step))
        return Verdict()

    def apply_correction(self, correction: str) -> None:
        raise RunStopped("refused", "Nothing was changed. To change what this routine does, edit its plan.")

    def _prepare_next_call(self) -> Call | None:
        if self._remaining_steps is None:
            self._workspace.expect_recipe(self._recipe, self._binder)
            self._remaining_steps = filter(None, map(self._bind_step, self._recipe.steps))
        step = next(self._remaining_steps, None)
        if step is None:
            return None
        self._replaced_output = self._remove_previous_output(step)
        return Call(step.tool, step.args)

    def _bind_step(self, saved: Step) -> Step | None:
        """Return `saved` with this run's values, or None if it has no file to act on."""
        step = Step(saved.tool, self._binder.bind_arguments(saved.args))
        if step.tool == ORGANIZE_FILES and self._new_files:
            return self._restrict_to_new_files(FilingPlan.from_step(step))
        return step

    def _restrict_to_new_files(self, plan: FilingPlan) -> Step | None:
        """A plan that names no source directory also applies to a watched subdirectory."""
        selection = replace(plan.files, is_shallow=plan.files.is_shallow and bool(plan.files.folder))
        paths = [path for path in select_files(self._workspace, selection) if path in self._new_files]
        if not paths:
            return None
        assignments = {
            path: directory for pattern, directory in plan.assignments.items() for path in match_pattern(paths, pattern)
        }
        files = replace(selection, patterns=tuple(paths), exclude=(), listed_in_sql="")
        return replace(plan, files=files, assignments=assignments).to_step()

    def _remove_previous_output(self, step: Step) -> str:
        """Operators never overwrite, so the previous run's output is deleted in the draft. That needs approval."""
        for parameter in _OUTPUT_PARAMETERS if step.tool in OPERATORS else ():
            path = step.args.get(parameter)
            if not path or path in (step.args.get("path"), step.args.get("other_path")):
                continue
            if self._workspace.exists(path) and self._workspace.find(path)[1].kind == "file":
                self._workspace.delete(path)
                return str(path)
        return ""
