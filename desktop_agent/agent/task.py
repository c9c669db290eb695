"""One task: prepare the request, run the loop on a draft, get the draft approved, and apply it."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from desktop_agent.agent.answers import add_citations, build_final_answer
from desktop_agent.agent.context.builder import build_request_context, describe_request
from desktop_agent.agent.context.images import ImageContext, build_image_context
from desktop_agent.agent.context.request_context import RequestContext
from desktop_agent.agent.conversation import Conversation
from desktop_agent.agent.executor import ToolExecutor
from desktop_agent.agent.gate import ApprovalResult, Gate
from desktop_agent.agent.loop import AgentLoop
from desktop_agent.agent.strategy import Answer, Evidence, ModelStrategy
from desktop_agent.core import formatting
from desktop_agent.core.changes import Change, Receipt
from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.decisions import DestinationOverride, RecordsRefused
from desktop_agent.core.errors import LandingError, RunStopped
from desktop_agent.core.events import ChangesEvent, Emit, FinalAnswerEvent, StatusEvent
from desktop_agent.core.messages import Message, ModelCapabilities
from desktop_agent.operators.extract import describe_doubts
from desktop_agent.workspace.history import History

_UNCERTAIN_DELETION = "The model was unsure about some of these files."


@dataclass(frozen=True)
class RunContext:
    conversation: Conversation
    strategy: ModelStrategy
    executor: ToolExecutor
    gate: Gate
    history: History
    emit: Emit
    capabilities: ModelCapabilities
    max_steps: int
    max_preview_chars: int


class TaskRun:
    def __init__(self, task: str, attachments: Sequence[str], context: RunContext) -> None:
        self._text = f"{task}\n(Attached: {', '.join(attachments)})" if attachments else task
        self._attachments = attachments
        self._context = context
        self._conversation = context.conversation
        self._executor = context.executor
        self._draft = context.executor.draft
        self._receipt = Receipt(
            0, task, time.time(), (), landed=False, folders=tuple(self._draft.path_policy.mounts.values())
        )

    async def run(self) -> FinalAnswerEvent:
        """Whatever happens, the receipt is reported and the model is told what became of its draft."""
        try:
            self._conversation.add_messages([Message("user", self._text)])
            request, images = await await_shielded(
                asyncio.to_thread(self._prepare_request), self._draft.cancel_event.set
            )
            await self._conversation.save()
            answer = await self._solve_and_apply(request)
        except BaseException:
            await await_shielded(self._finish_task("That task did not finish. None of its changes were made."))
            raise
        with contextlib.suppress(asyncio.CancelledError):  # The changes are applied, so it is too late to stop.
            await await_shielded(self._finish_task(""))
        return build_final_answer(answer, self._executor, self._receipt, images)

    def _prepare_request(self) -> tuple[RequestContext, ImageContext]:
        workspace = self._executor.workspace
        tools = self._executor.tools
        request = RequestContext(self._text)
        lines = []
        if "list_files" in tools:
            request = build_request_context(workspace, self._text)
            max_chars = self._context.max_preview_chars if "read_file" in tools else 0
            lines = [
                f"Today: {date.today():%A %Y-%m-%d}",
                describe_request(workspace, request, max_preview_chars=max_chars),
            ]
        paths = [*self._attachments, *request.named_files]
        images = build_image_context(
            workspace, paths, self._attachments, self._context.capabilities, self._conversation.id
        )
        description = "\n".join(filter(None, [*lines, images.note]))
        self._conversation.messages[-1] = Message("user", self._text, context=description, images=images.files)
        return request, images

    async def _solve_and_apply(self, request: RequestContext) -> Answer:
        context = self._context
        step_budget = iter(range(context.max_steps))
        loop = AgentLoop(
            self._conversation,
            self._executor,
            context.strategy,
            request,
            context.emit,
            self._save_progress,
            step_budget,
        )
        refusal = ""
        while True:
            try:
                answer = await loop.run()
            except RecordsRefused as refused:
                refusal = await self._handle_refusal("the extracted records", str(refused), refused.correction)
                continue
            if answer.choices:
                await self._drop_draft()
                return answer
            await self._save_progress()
            await await_shielded(
                asyncio.to_thread(self._executor.workspace.validate_draft), self._draft.cancel_event.set
            )
            if not self._receipt.changes:
                answer = _require_answer(answer, refusal)
                return await asyncio.to_thread(add_citations, answer, self._text, self._executor.workspace)
            try:
                approval = await self._request_approval(answer)
                if approval.allowed:
                    return await self._apply_changes(approval, answer)
            except LandingError as error:
                raise RunStopped("blocked", str(error)) from error
            summary = formatting.summarize_changes(self._receipt.changes)
            refusal = await self._handle_refusal(summary, approval.refusal_message, approval.reason)

    async def _request_approval(self, answer: Answer) -> ApprovalResult:
        evidence = answer.evidence
        changes = self._receipt.changes
        uncertain_paths = {record.path for record in evidence.records if record.doubt}
        reason = evidence.approval_reason
        if any(change.kind == "delete" and change.path in uncertain_paths for change in changes):
            reason = reason or _UNCERTAIN_DELETION
        gate = self._context.gate
        approval = await gate.review_changes(
            self._receipt, changes, self._executor.commands, reason, records=evidence.records
        )
        if approval.postponed:
            raise RunStopped("waiting", "The changes are ready, and wait for your yes.")
        return approval

    async def _handle_refusal(self, summary: str, refusal: str, correction: str) -> str:
        await self._drop_draft()
        self._conversation.add_correction(f"The user denied this, so it was not done: {summary}. {correction}")
        if not correction:
            raise RunStopped("refused", refusal)
        self._context.strategy.apply_correction(correction)
        self._context.emit(StatusEvent("Applying your correction", "retry"))
        return refusal

    async def _apply_changes(self, approval: ApprovalResult, answer: Answer) -> Answer:
        async def apply_changes(changes: Sequence[Change]) -> None:
            self._receipt = await self._context.gate.apply_changes(self._receipt, changes)

        self._context.emit(StatusEvent("Making the changes"))
        try:
            await await_shielded(apply_changes(approval.allowed))
        except asyncio.CancelledError:
            if not self._receipt.landed:  # Otherwise Stop came too late, and the changes were made.
                raise
        summary = f"{formatting.summarize_changes(approval.allowed, past=True)}."
        if approval.overrides:
            moves = "; ".join(f"{item.old_path} went to {item.new_path}" for item in approval.overrides[:20])
            self._conversation.add_correction(f"The user chose other destinations: {moves}.")
            answer = Answer(summary, _remove_resolved_doubts(answer.evidence, approval.overrides))
        if approval.declined:
            declined = formatting.summarize_changes(approval.declined)
            self._conversation.add_correction(
                f"The user allowed only a part. This was denied and not done: {declined}."
            )
            doubts = (f"Left undone, as you chose: {declined}.", *answer.evidence.doubts)
            answer = Answer(summary, replace(answer.evidence, doubts=doubts))
        return replace(answer, text=answer.text or summary)

    async def _save_progress(self) -> None:
        await self._save_draft()
        await self._conversation.save()

    async def _save_draft(self) -> None:
        changes = tuple(await asyncio.to_thread(self._draft.get_changes)) if self._draft.entries else ()
        outside = tuple(self._executor.external_actions)

        def save_receipt() -> None:
            receipt = replace(self._receipt, changes=changes, outside=outside)
            self._receipt = self._context.history.save_receipt(receipt, self._conversation.id)

        if (changes, outside) != (self._receipt.changes, self._receipt.outside):
            await await_shielded(asyncio.to_thread(save_receipt))

    async def _drop_draft(self) -> None:
        self._draft.restore_snapshot({})
        self._executor.commands.clear()
        await self._save_draft()

    async def _finish_task(self, failure_note: str) -> None:
        store = self._context.history.store
        if not self._receipt.landed:
            self._draft.cancel_event.clear()
            await self._save_draft()
            if failure_note and self._conversation.messages[-1].role != "note":
                self._conversation.add_note(failure_note)
        receipt = self._receipt
        if receipt.changes or receipt.outside:
            self._conversation.add_entry(ChangesEvent(receipt))
            self._context.emit(ChangesEvent(receipt))
        elif receipt.id:
            await asyncio.to_thread(store.delete_tasks, [receipt.id])
        await asyncio.to_thread(store.release_blobs, self._draft.blobs.written_digests)


def _remove_resolved_doubts(evidence: Evidence, overrides: Sequence[DestinationOverride]) -> Evidence:
    """A file whose destination the user has chosen is no longer uncertain."""
    paths = {override.old_path for override in overrides}
    resolved = {doubt for record in evidence.records if record.path in paths for doubt in describe_doubts([record])}
    return replace(evidence, doubts=tuple(doubt for doubt in evidence.doubts if doubt not in resolved))


def _require_answer(answer: Answer, refusal: str) -> Answer:
    """For a task that changed nothing."""
    if refusal:
        raise RunStopped("refused", f"{refusal}\n{answer.text}")
    if not answer.text:
        raise RunStopped("gave_up", "I could not do this: no attempt changed a file or gave a result.")
    return answer
