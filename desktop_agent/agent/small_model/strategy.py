"""The strategy for small models: typed plans first, and a script for whatever no plan covers."""

from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import replace
from posixpath import basename

from desktop_agent.agent.client import ModelClient
from desktop_agent.agent.context.builder import build_request_context
from desktop_agent.agent.context.request_context import RequestContext
from desktop_agent.agent.conversation import Conversation
from desktop_agent.agent.small_model import follow_ups, planner
from desktop_agent.agent.small_model.attempts import AttemptSelector
from desktop_agent.agent.small_model.follow_ups import PreviousTask
from desktop_agent.agent.small_model.plans.base import Plan, PlanInput, PlanRefused, build_call
from desktop_agent.agent.small_model.plans.destinations import resolve_output
from desktop_agent.agent.small_model.plans.files import amend_file_plan
from desktop_agent.agent.small_model.routes import Routes
from desktop_agent.agent.small_model.routing import READ_ONLY_ACTIONS, Action, format_request
from desktop_agent.agent.small_model.scripts import ScriptFormat
from desktop_agent.agent.strategy import Answer, Evidence, Verdict, find_violations
from desktop_agent.agent.validation.change_rules import PLAN_RULES
from desktop_agent.agent.validation.step import StepResult, Violation
from desktop_agent.core.errors import RunStopped, ToolError
from desktop_agent.core.events import PlanEvent, TextEvent
from desktop_agent.core.messages import Message, Reply
from desktop_agent.operators.answer import NOT_FOUND
from desktop_agent.operators.context import OperatorContext
from desktop_agent.operators.inference import pick_best
from desktop_agent.workspace.contents import get_suffix

_CERTAIN_ROUTE = 0.5
_NOT_FROM_FILES = "This answer is from the model, not from your files."


class SmallModelStrategy:
    def __init__(
        self, client: ModelClient, conversation: Conversation, operators: OperatorContext, routes: Routes, notes: str
    ) -> None:
        self._client = client
        self._conversation = conversation
        self._operators = operators
        self._routes = routes
        self._notes = notes
        self._plans: AsyncIterator[Plan] | None = None
        self._plan: Plan | None = None
        self._route = ""
        self._route_probability = 1.0
        self._job = PlanInput(operators, RequestContext(""))
        self._correction = ""
        self._answer = Answer("")  # of the plans that have succeeded
        self._succeeded: list[Plan] = []
        self._pending_outputs: list[str] = []
        self._has_output = False
        self._scripts: tuple[ScriptFormat, AttemptSelector] | None = None

    async def query_model(self, request: RequestContext) -> Reply:
        self._plans = self._plans or self._generate_plans(request)
        try:
            self._plan = await anext(self._plans, None)
        except PlanRefused as refusal:
            self._plan = refusal.plan
        except ToolError:
            self._plan = None
        if plan := self._plan:
            self._operators.emit(PlanEvent(plan.description) if plan.calls else TextEvent(plan.answer))
            return Reply("" if plan.calls else plan.answer, plan.calls)
        script_format, selector = self._scripts = self._scripts or self._start_scripts()
        history = [*self._conversation.messages, *selector.last_failure]
        return await self._client.query_model(script_format, history, selector.attempt_count)

    async def judge_step(self, step: StepResult) -> Verdict:
        if not (plan := self._plan):
            assert self._scripts
            return await self._scripts[1].judge_step(step)
        violations = await find_violations(step, PLAN_RULES)
        if not step.succeeded or violations:
            self._stop_on_refusal(step)
            return Verdict(is_discarded=True)
        is_not_found = any(result.evidence and result.evidence.text == NOT_FOUND for result in step.results)
        if is_not_found and await planner.is_general_knowledge(self._job):
            self._route = Action.CHAT
            self._answer = Answer("", Evidence(doubts=(NOT_FOUND, _NOT_FROM_FILES)))
            return Verdict(is_discarded=True)
        self._succeeded.append(plan)
        doubts = [*plan.doubts, *_list_guessed_inputs(plan, step)]
        if step.changes and self._route_probability < _CERTAIN_ROUTE:
            doubts.append("I was unsure what you meant. Please check that this is it.")
        notes = [Violation("plan", "", doubt) for doubt in doubts]
        notes.append(Violation("plan", "", needs_approval=plan.needs_approval))
        outputs = (result.evidence.text for result in step.results[-1:] if result.evidence)
        text = plan.answer or "".join(outputs)
        self._answer = Answer(f"{self._answer.text}\n{text}".strip(), self._answer.evidence.with_step(step, notes))
        if self._pending_outputs and step.changes:
            return Verdict()
        if step.changes and (unused := self._list_unused_names(step.request)):
            names = ", ".join(unused)
            doubt = f"Nothing was done with {names}. If that was a second job, please ask for it separately."
            evidence = self._answer.evidence
            self._answer = replace(self._answer, evidence=replace(evidence, doubts=(*evidence.doubts, doubt)))
        if step.reply.calls and self._answer.text:
            self._operators.emit(TextEvent(self._answer.text))
        return Verdict(answer=self._answer)

    def apply_correction(self, correction: str) -> None:
        self._correction = correction
        self._answer = Answer("")
        self._plans = None
        self._scripts = None

    def _stop_on_refusal(self, step: StepResult) -> None:
        """An operator's refusal names its cause. A script would only work around it, so the task ends instead."""
        failures = [
            result.content
            for call, result in zip(step.reply.calls, step.results, strict=True)
            if not result.ok and call.name not in ("edit_table", "run_script")
        ]
        if failures:
            raise RunStopped("gave_up", f"Nothing was changed. {failures[0]}")

    async def _generate_plans(self, request: RequestContext) -> AsyncIterator[Plan]:
        job = PlanInput(self._operators, request, instructions=self._notes)
        previous = await self._find_previous_task(job)
        if previous and previous.calls and previous.calls[-1].name == "organize_files":
            amendment = replace(job, request=replace(request, text=self._correction or request.text))
            if plan := await amend_file_plan(amendment, previous.calls[-1]):
                yield plan
        if previous:
            text = (
                f"{previous.request}\n{self._correction}"
                if self._correction
                else await follow_ups.complete_request(job, previous)
            )
            job = replace(
                job, request=await self._operators.run_blocking(build_request_context, self._operators.workspace, text)
            )
            self._conversation.add_messages([Message("note", f"That is: {text}", context=text)])
        distribution = await self._operators.inference.choose([format_request(job.text)], self._routes.names)
        await self._operators.run_blocking(getattr, job, "intent")  # The first use reads the classifier's weights.
        job = self._job = replace(job, probabilities=planner.combine_routes(job, distribution))
        self._route = pick_best(job.probabilities, "") if distribution else ""
        has_images = self._conversation.get_request().images and self._route in READ_ONLY_ACTIONS
        if self._routes.allows_plans and self._route in Action and not has_images:
            async for plan in self._plan_outputs(job):
                yield plan

    async def _plan_outputs(self, job: PlanInput) -> AsyncIterator[Plan]:
        """Plan the first new file that the request names; each further one is chained to the one before."""
        if planner.is_input_missing(job):
            if not job.request.referenced_files:
                name = job.request.absent_names[-1]
                yield Plan(
                    answer=f"{name} does not exist in this folder, so nothing was done.",
                    doubts=("Check the name, or attach the file.",),
                )
            job = replace(job, request=replace(job.request, absent_names=()))
        self._pending_outputs = planner.list_outputs(job)
        previous_output = ""
        while True:
            job = replace(job, output=self._pending_outputs.pop(0) if self._pending_outputs else "")
            self._has_output = bool(job.output)
            action, self._route_probability = await planner.choose_action(job)
            self._route = action
            if action == Action.CHAT:
                await planner.refuse_external_action(job)
            if job.output and not planner.is_output_an_example(job, action):
                job = await resolve_output(job)
            success_count = len(self._succeeded)
            if previous_output and get_suffix(previous_output) != get_suffix(job.output):
                call = build_call("convert_file", path=previous_output, output=job.output)
                yield Plan(f"Save {previous_output} as {job.output}.", (call,))
            elif plan := await planner.build_plan(job, action):
                yield plan
            if len(self._succeeded) == success_count or not self._pending_outputs:
                return
            previous_output = job.output

    async def _find_previous_task(self, job: PlanInput) -> PreviousTask | None:
        if not self._routes.allows_plans:
            return None
        if self._correction:
            calls = self._succeeded[-1].calls if self._succeeded else ()
            return PreviousTask(self._job.text or job.text, calls) if calls else None
        previous = follow_ups.find_previous_task(self._conversation.messages)
        if previous is None or previous.request == job.text:
            return None
        return previous if await follow_ups.is_follow_up(job, previous) else None

    def _start_scripts(self) -> tuple[ScriptFormat, AttemptSelector]:
        is_unknown = self._route not in Action or (self._route == Action.SCRIPT and not self._has_output)
        expects_change = None if is_unknown else self._route not in READ_ONLY_ACTIONS
        script_format = self._routes.build_script_format(self._route, self._job.text, self._notes)
        return script_format, AttemptSelector(self._answer.evidence, self._route, expects_change=expects_change)

    def _list_unused_names(self, request: RequestContext) -> list[str]:
        """A plan does one job, so a file or folder that the request names and no call mentions may mean a second."""
        calls = str([call.args for plan in self._succeeded for call in plan.calls]).casefold()
        names = Counter(map(basename, (*request.named_files, *request.named_folders)))
        return [name for name, count in names.items() if count == 1 and repr(name)[1:-1].casefold() not in calls]


def _list_guessed_inputs(plan: Plan, step: StepResult) -> list[str]:
    """A doubt for each file that a change is based on, if the model chose it among several of its type."""
    request = step.request
    suffix_counts = Counter(map(get_suffix, request.files))
    paths = dict.fromkeys(call.args.get("path", "") for call in plan.calls if step.changes)
    return [
        f"Please check that {path} is the file you mean."
        for path in paths
        if path in request.files and path not in request.named_files and suffix_counts[get_suffix(path)] > 1
    ]
