"""Which of a small model's attempts at a script to keep. A discarded attempt never enters the history."""

from collections import Counter
from collections.abc import Iterator, Sequence

from desktop_agent.agent.small_model.routing import FILE_ACTIONS, Action
from desktop_agent.agent.strategy import Answer, Evidence, Verdict, find_violations, get_step_key
from desktop_agent.agent.validation.change_rules import CHANGE_RULES
from desktop_agent.agent.validation.outcome_rules import OUTCOME_RULES
from desktop_agent.agent.validation.step import Rule, StepResult, Violation
from desktop_agent.core.errors import RunStopped
from desktop_agent.core.messages import Message

MAX_ATTEMPTS = 4
_CERTAIN_DELETION = 0.1  # the probability of the whole script


class AttemptSelector:
    """`expects_change` is None if the request's action is unknown."""

    def __init__(self, evidence: Evidence, route: str, *, expects_change: bool | None) -> None:
        self.attempt_count = 0
        self.last_failure: Sequence[Message] = ()  # shown to the model with its next attempt only
        self._evidence = evidence
        self._route = route
        self._expects_change = expects_change
        self._failure_counts = Counter[str]()
        self._kept_keys: set[str] = set()

    async def judge_step(self, step: StepResult) -> Verdict:
        is_final = step.is_answer or not any(result.printed for result in step.results)
        rules: list[Rule] = [self._check_action, _check_bulk_deletion, *CHANGE_RULES]
        if is_final:
            rules += [self._check_effect, *OUTCOME_RULES]
        violations = await find_violations(step, rules)
        key = get_step_key(step)
        if step.reply.calls and key in self._kept_keys:
            violations.insert(
                0, Violation("repeated", "That has already run, and its output is above. Answer in words.")
            )
        if step.is_repeatable and (cause := self._find_cause(step, violations)):
            return self._discard_attempt(step, *cause)
        if step.changes and self._route in Action and self._route != Action.SCRIPT:
            violations.append(Violation("unplanned", "", "The model improvised this change. Please check it."))
        self._kept_keys.add(key)
        self.attempt_count = 0
        self.last_failure = ()
        self._evidence = self._evidence.with_step(step, violations)
        return Verdict(answer=Answer(step.reply.text, self._evidence) if is_final and step.succeeded else None)

    def _find_cause(self, step: StepResult, violations: Sequence[Violation]) -> tuple[str, str] | None:
        """The kind and message of the failure. A violation that the model repeats is let through."""
        if not step.succeeded:
            error = next(result.content for result in step.results if not result.ok)
            return error, error
        new = (item for item in violations if item.kind == "repeated" or not self._failure_counts[item.kind])
        return next(((item.kind, item.message) for item in new), None)

    def _discard_attempt(self, step: StepResult, kind: str, message: str) -> Verdict:
        self.attempt_count += 1
        self._failure_counts[kind] += 1
        if self.attempt_count == MAX_ATTEMPTS or self._failure_counts[kind] > 1:
            cause = " ".join(message.strip().splitlines()[-2:]).removeprefix("KeyError: ")
            raise RunStopped(
                "gave_up", f"I could not do this, and nothing was changed. The last attempt ended with: {cause}"
            )
        # Told that nothing changed, a small model changes anything, so it only gets a fresh sample.
        attempt = Message("assistant", step.reply.text, step.reply.calls)
        self.last_failure = (
            () if kind == "no_change" else (attempt, Message("note", f"{message}\nDo the task again, correctly."))
        )
        return Verdict(is_discarded=True)

    def _check_action(self, step: StepResult) -> Iterator[Violation]:
        if step.changes and self._expects_change is False:
            message = "The user only asked a question. Change no file, and answer it."
            yield Violation("unrequested_change", message, needs_approval=True)
        if self._route in FILE_ACTIONS and any(change.kind == "edit" for change in step.changes):
            yield Violation("unrequested_edit", "The task changes no file's content.", needs_approval=True)
        if step.is_answer and step.reply.text in Action:
            yield Violation("function_name", "Do not name a function.", "The model gave no answer.")

    def _check_effect(self, step: StepResult) -> Iterator[Violation]:
        if step.draft_changes:
            return
        if self._expects_change:
            yield Violation("no_change", "That changed no file.", "No file was changed.")
        elif not step.is_answer:
            yield Violation("no_output", "That printed nothing. Print the result.")


def _check_bulk_deletion(step: StepResult) -> Iterator[Violation]:
    """Unknown confidence counts as none."""
    deletions = [change for change in step.changes if change.kind == "delete" and not change.is_folder]
    if len(deletions) > 1 and (step.reply.confidence or 0) < _CERTAIN_DELETION:
        message = f"That deletes {len(deletions)} files. Check that the task asks for each of them."
        yield Violation("bulk_deletion", message, "The model was unsure which files to delete.", needs_approval=True)
