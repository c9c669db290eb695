"""The approval policy, and the only path from a draft to the workspace."""

import asyncio
import contextlib
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from desktop_agent.core import formatting
from desktop_agent.core.changes import Change, Receipt, get_visible_changes
from desktop_agent.core.concurrency import await_if_needed
from desktop_agent.core.decisions import (
    Confirmer,
    Decision,
    DestinationOverride,
    RecordsRefused,
    Request,
    can_review_records,
)
from desktop_agent.core.errors import ConflictError, LandingError, ToolError
from desktop_agent.core.events import ConfirmEvent, Emit, RefusalEvent, StatusEvent
from desktop_agent.core.evidence import Record
from desktop_agent.execution.backend import Isolation
from desktop_agent.operators.rule_learning import learn_rules
from desktop_agent.storage.audit import AuditLog
from desktop_agent.storage.reviews import PostponedReview, PostponedReviews
from desktop_agent.workspace.contents import is_document
from desktop_agent.workspace.diffs import Differ
from desktop_agent.workspace.history import History
from desktop_agent.workspace.overrides import AmendedChanges, apply_decision
from desktop_agent.workspace.path_policy import PathPolicy, is_auto_executed

_MAX_UNCONFIRMED_FILES = 25
_MAX_UNCONFIRMED_BYTES = 100_000_000
_MAX_LISTED_ERRORS = 10
_MIN_TRUNCATION_WARNING_BYTES = 1000
_NON_INTERACTIVE_MESSAGE = "nobody could be asked"


@dataclass
class ApprovalPolicy:
    """A chat's approval settings. `confirmer` is None in a non-interactive run."""

    requires_confirmation: bool
    confirms_commands: bool
    confirmer: Confirmer | None
    session_grants: set[str]  # change kinds and `Request.standing` values


@dataclass(frozen=True)
class ApprovalResult:
    allowed: Sequence[Change] = ()
    refusal_message: str = ""  # the message for the user if nothing is allowed
    reason: str = ""  # the user's correction
    postponed: bool = False
    declined: Sequence[Change] = ()  # the visible changes that a partial approval excluded
    overrides: tuple[DestinationOverride, ...] = ()  # already applied to `allowed`


class Gate:
    def __init__(self, policy: ApprovalPolicy, history: History, audit: AuditLog, emit: Emit) -> None:
        self.audit = audit
        self._policy = policy
        self._history = history
        self._reviews = PostponedReviews(history.store.journal.database)
        self._emit = emit
        self._refused_keys: set[tuple[str, ...]] = set()
        self._corrected_drafts: set[frozenset[tuple[str, ...]]] = set()  # drafts that were refused with a reason
        self.denial_count = 0  # the number of refused actions
        self._has_shown_notice = False

    async def approve_command(self, text: str, isolation: Isolation) -> None:
        """Raise `ToolError` unless this command or snippet may run."""
        if isolation.notice and not self._has_shown_notice:
            self._has_shown_notice = True
            self._emit(StatusEvent(isolation.notice, "notice"))
        if isolation.is_contained:
            await self.approve_script(text)
        elif isolation.sandbox:
            question = f"Run this with {isolation.network}? Undo cannot take back what it sends."
            await self.approve_external_action(
                question, text, "" if self._policy.confirms_commands else f"commands with {isolation.network}"
            )
        elif self._policy.requires_confirmation or isolation.notice:
            await self._require_action_approval(
                "Run this with no sandbox? Undo cannot cover what it does outside the folder.", text
            )

    async def approve_setup(self, question: str, details: str, *, insists: bool) -> None:
        """With `insists`, approval is required even if confirmation is disabled."""
        if insists or self._policy.requires_confirmation:
            await self._require_action_approval(question, details)

    async def approve_external_action(self, question: str, details: str, grant: str = "") -> None:
        if self._policy.requires_confirmation and grant not in self._policy.session_grants:
            await self._require_action_approval(question, details, grant)

    async def approve_script(self, text: str) -> None:
        if self._policy.confirms_commands:
            await self._require_action_approval("Run this on a draft of the folder?", text)

    async def review_changes(
        self,
        draft: Receipt,
        changes: Sequence[Change],
        commands: Sequence[str],
        doubt: str = "",
        records: Sequence[Record] = (),
    ) -> ApprovalResult:
        """Return the changes to apply. With a `doubt`, losses need approval whatever the settings.

        Raises `ConflictError` for a conflict with the disk and `LandingError` for an invalid override.
        """
        review = await asyncio.to_thread(self._reviews.load_review, draft.id) or PostponedReview(doubt, tuple(records))
        records = review.records
        path_policy = await asyncio.to_thread(self._history.get_path_policy, draft)
        changes, warnings, must_ask = await asyncio.to_thread(
            self._inspect_changes, draft, path_policy, changes, review.doubt
        )
        must_ask |= review.edits is not None
        visible = get_visible_changes(changes)
        kinds = _get_kinds_to_approve(visible)
        uncertain_paths = {record.path for record in records if record.is_uncertain}
        is_uncertain = any(change.kind != "create" and change.old_path in uncertain_paths for change in visible)
        if not must_ask and not (
            self._policy.requires_confirmation and (warnings or is_uncertain or kinds - self._policy.session_grants)
        ):
            return ApprovalResult(changes)
        draft_key = frozenset(map(_get_change_key, visible))
        losses = {_get_change_key(change) for change in visible if change.kind != "create"} or draft_key
        if losses & self._refused_keys or draft_key in self._corrected_drafts:
            return ApprovalResult(refusal_message="The model proposed again what you refused, so nothing was changed.")

        def amend_changes(decision: Decision) -> AmendedChanges:
            return apply_decision(changes, decision, path_policy, partial(self._history.check_conflicts, draft))

        request = Request(
            tuple(changes),
            tuple(commands),
            warnings=warnings,
            diff=Differ(path_policy, self._history.store.blobs),
            records=records,
            edits=review.edits,
            validate=lambda decision: amend_changes(decision).errors,
            locate=partial(self._locate_file, path_policy),
        )
        decision = await self.request_decision(request)
        if decision.postponed:
            edits = decision if decision.destinations or decision.only is not None else None
            await asyncio.to_thread(self._reviews.save_review, draft.id, replace(review, edits=edits))
            return ApprovalResult(postponed=True)
        amended = await asyncio.to_thread(amend_changes, decision) if decision.allowed else AmendedChanges()
        if amended.errors:
            messages = list(amended.errors.values())[:_MAX_LISTED_ERRORS]
            raise LandingError("\n".join(["Nothing was changed: a destination cannot be used.", *messages]))
        if decision.for_chat:
            self._policy.session_grants |= kinds
        if get_visible_changes(amended.changes):
            for notice in await asyncio.to_thread(
                learn_rules, amended.overrides, amended.changes, records, path_policy
            ):
                self._emit(StatusEvent(notice, "notice"))
            return ApprovalResult(amended.changes, declined=amended.declined, overrides=amended.overrides)
        if decision.reason:
            self._corrected_drafts.add(draft_key)  # an amended draft repeats most of these changes
        else:
            self._refused_keys |= losses
        return self._report_refusal(formatting.summarize_changes(visible), decision.reason, must_ask=must_ask)

    async def review_records(
        self, records: Sequence[Record], destination: str, path_policy: PathPolicy | None = None
    ) -> tuple[Record, ...]:
        """Return the records to write to `destination`, as the user corrected them, or raise `RecordsRefused`.

        They pass unchanged unless the confirmer is marked with `reviews_records`. Pass the draft's `path_policy`
        so that sources in mounted directories can be previewed.
        """
        if not (records and self._policy.requires_confirmation and can_review_records(self._policy.confirmer)):
            return tuple(records)
        locate = partial(self._locate_file, path_policy or self._history.path_policy)
        decision = await self.request_decision(Request(records=tuple(records), output_path=destination, locate=locate))
        approved = tuple(records) if decision.records is None else decision.records
        if decision.only is not None:
            approved = tuple(record for record in approved if record.path in decision.only)
        if decision.allowed and approved:
            return approved
        summary = (
            f"Write {formatting.format_count(len(records), 'row')} to {formatting.escape_to_one_line(destination)}"
        )
        raise RecordsRefused(self._report_refusal(summary, decision.reason).refusal_message, decision.reason)

    def _report_refusal(self, summary: str, reason: str, *, must_ask: bool = False) -> ApprovalResult:
        if self._policy.confirmer is None:
            remedy = "Run it in the window or a terminal" + ("." if must_ask else ", or pass --no-confirm.")
            return ApprovalResult(
                refusal_message=(
                    f"Nothing was changed: this needs a yes ({summary}), and {_NON_INTERACTIVE_MESSAGE}. {remedy}"
                )
            )
        self._emit(RefusalEvent(summary, reason))
        return ApprovalResult(refusal_message="You said no, so nothing was changed.", reason=reason)

    def _locate_file(self, path_policy: PathPolicy, item: str | Change) -> str:
        if isinstance(item, str):
            return path_policy.get_real_path(item)
        if item.after and item.after.digest:
            return str(self._history.store.blobs.get_path(item.after.digest))
        return path_policy.get_real_path(item.old_path)

    async def apply_changes(self, draft: Receipt, changes: Sequence[Change]) -> Receipt:
        receipt = await asyncio.to_thread(self._history.apply_draft, draft, changes)
        with contextlib.suppress(OSError):  # a full disk must not make applied changes look like a failure
            await asyncio.to_thread(self.audit.log_applied_changes, receipt.id, changes)
        return receipt

    def _inspect_changes(
        self, draft: Receipt, path_policy: PathPolicy, changes: Sequence[Change], doubt: str
    ) -> tuple[list[Change], dict[str, str], bool]:
        if problems := self._history.check_conflicts(draft, changes):
            raise ConflictError({change.path: reason for change, reason in problems.items()})
        budgeted_changes = self._history.store.enforce_quota(changes)
        warnings = {}
        must_ask = False
        for change in get_visible_changes(budgeted_changes):
            old = change.before
            new = change.after
            notes = []
            if any(is_auto_executed(Path(path_policy.get_real_path(path))) for path in (change.path, change.old_path)):
                notes.append("This can run programs by itself later.")
            if doubt and change.kind != "create":
                notes.append(doubt)
            must_ask |= bool(notes)
            if change.to_trash:
                notes.append("Too large for undo: the original goes to the Trash.")
            if (
                old
                and new
                and change.rewrites
                and not is_document(change.path)
                and old.size > max(_MIN_TRUNCATION_WARNING_BYTES, new.size * 2)
            ):
                notes.append(
                    f"Most of it would be lost: {formatting.format_size(old.size)} "
                    f"becomes {formatting.format_size(new.size)}."
                )
            if notes:
                warnings[change.path] = " ".join(notes)
        return budgeted_changes, warnings, must_ask

    async def _require_action_approval(self, question: str, text: str, grant: str = "") -> None:
        if (text,) in self._refused_keys:
            raise ToolError("The user already denied this. Do not propose it again.")
        decision = await self.request_decision(Request(commands=(text,), act=question, standing=grant))
        if decision.for_chat and grant:
            self._policy.session_grants.add(grant)
        if not decision.allowed:
            self._refused_keys.add((text,))
            self.denial_count += 1
            reason = decision.reason if self._policy.confirmer else f"It needs a yes, and {_NON_INTERACTIVE_MESSAGE}."
            raise ToolError(f"This was denied, so it did not run. {reason} The file tools still work.")

    async def request_decision(self, request: Request) -> Decision:
        self._emit(ConfirmEvent(request))
        decision = Decision.refuse()
        if confirmer := self._policy.confirmer:
            is_async = inspect.iscoroutinefunction(confirmer)
            answer = confirmer(request) if is_async else await asyncio.to_thread(confirmer, request)
            answer = await await_if_needed(answer)
            decision = answer if isinstance(answer, Decision) else Decision(answer is True)
        await asyncio.to_thread(self.audit.log_decision, request, decision, was_asked=confirmer is not None)
        return decision


def _get_kinds_to_approve(changes: Sequence[Change]) -> set[str]:
    sizes = [change.after.size for change in changes if change.kind == "create" and change.after]
    creates_many = len(sizes) > _MAX_UNCONFIRMED_FILES or sum(sizes) > _MAX_UNCONFIRMED_BYTES
    kinds: set[str] = {change.kind for change in changes if change.kind != "create" or creates_many}
    return kinds | {"edit" for change in changes if change.rewrites}


def _get_change_key(change: Change) -> tuple[str, ...]:
    """Return a change's identity across drafts. Other content or another destination gives another key."""
    return change.kind, change.old_path, change.path, (change.after and change.after.digest) or ""
