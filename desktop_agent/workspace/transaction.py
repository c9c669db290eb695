"""Applying a change set as a series of renames, each of which can be rolled back after a crash.

New content is first staged on the workspace's own file system, so a full disk stops the transaction before any rename.
Steps run in two phases: `clear` vacates the paths that other files need, and `fill` does the rest. Within a phase each
path refers to one file only, so the state of the disk shows which steps ran.
"""

import errno
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from desktop_agent.core.changes import Change, Node, get_parent_directories, iterate_parents
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.disk import copy_content, flush_files, set_mode, set_mode_and_mtime, write_tags
from desktop_agent.workspace.path_policy import PathPolicy
from desktop_agent.workspace.platforms import native

Signature = tuple[int, int]  # size and mtime_ns
_FILL_PHASE_MARKER = "filling"
_BACKUP_SUFFIX = ".was"
_DEFAULT_DIRECTORY_MODE = 0o755


@dataclass(frozen=True)
class Step:
    """The journal stores this under its field names."""

    action: Literal["rename", "place", "swap", "chmod", "mkdir", "rmdir"]
    path: str
    other: str = ""  # the source path
    mode: int = 0
    old_mode: int = 0
    stamp: Sequence[int] = ()  # the signature of the staged file, to tell it from a later version by the user
    gives_up: Sequence[int] = ()  # the signature of the removed or replaced file when its content was stored


@dataclass
class Plan:
    """The journal stores this under its field names."""

    stage: str
    clear: list[Step] = field(default_factory=list)
    fill: list[Step] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Plan:
        return cls(stored["stage"], *([Step(**step) for step in stored[phase]] for phase in ("clear", "fill")))


class PlanBuilder:
    """Stages new content and lists the steps of one transaction.

    `stages` maps the workspace and each mount to its staging directory. `stored_signatures` has the files whose
    content is removed or replaced; one that no longer matches when its step runs aborts the transaction.
    """

    def __init__(
        self,
        policy: PathPolicy,
        stages: Mapping[Path, Path],
        blobs: BlobStore,
        stored_signatures: Mapping[str, Signature],
    ) -> None:
        self._policy = policy
        self._stages = stages
        self._blobs = blobs
        self._stored_signatures = stored_signatures
        self._clear_steps: list[Step] = []
        self._place_steps: list[Step] = []
        self._remove_steps: list[Step] = []
        self._chmod_steps: list[Step] = []

    def build_plan(self, changes: Sequence[Change]) -> Plan:
        destinations = {change.path.casefold() for change in changes if change.arrives}
        for index, change in enumerate(sorted(changes, key=lambda change: change.old_path, reverse=True)):
            folded_path = change.old_path.casefold()
            self._add_change(
                change, index, must_clear=not destinations.isdisjoint([folded_path, *iterate_parents(folded_path)])
            )
        flush_files(step.other for step in self._place_steps if step.stamp and not os.path.islink(step.other))
        fill_steps = [*self._build_mkdir_steps(changes), *self._place_steps, *self._remove_steps, *self._chmod_steps]
        return Plan(str(self._stages[self._policy.root]), self._clear_steps, fill_steps)

    def _add_change(self, change: Change, index: int, *, must_clear: bool) -> None:
        old = change.before
        new = change.after
        source = self._policy.get_real_path(change.old_path)
        path = self._policy.get_real_path(change.path)
        temporary_path = f"{self._stages[self._policy.get_root(change.old_path)]}/{index}.old"
        removal_steps = self._clear_steps if must_clear else self._remove_steps
        signature = self._stored_signatures.get(change.old_path, ())
        if change.is_folder:
            if old and new is None:
                removal_steps.append(Step("rmdir", path, old_mode=old.mode))
        elif new is None:
            removal_steps.append(Step("rename", temporary_path, source, gives_up=signature))
        elif old is None or change.rewrites:
            staged_path = f"{self._stages[self._policy.get_root(change.path)]}/{index}.new"
            staged_signature = self._stage_file(staged_path, new, source if old else None)
            if change.source:
                removal_steps.append(Step("rename", temporary_path, source, gives_up=signature))
            if change.kind == "edit":
                self._place_steps.append(Step("swap", path, staged_path, stamp=staged_signature, gives_up=signature))
            else:
                self._place_steps.append(Step("place", path, staged_path, stamp=staged_signature))
            return
        elif change.source:
            if must_clear:
                removal_steps.append(Step("rename", temporary_path, source))
            self._place_steps.append(Step("rename", path, temporary_path if must_clear else source))
        self._add_chmod_step(path, old, new)

    def _add_chmod_step(self, path: str, old: Node | None, new: Node | None) -> None:
        if new and (old is None or new.mode != old.mode):
            old_mode = old.mode if old else _DEFAULT_DIRECTORY_MODE
            self._chmod_steps.append(Step("chmod", path, mode=new.mode, old_mode=old_mode))

    def _build_mkdir_steps(self, changes: Sequence[Change]) -> list[Step]:
        vacated = {change.old_path for change in changes if change.vacates}
        required = {change.path for change in changes if change.is_folder and change.arrives}
        required |= get_parent_directories(change.path for change in changes if change.after)
        return [
            Step("mkdir", self._policy.get_real_path(path))
            for path in sorted(required)
            if not (
                vacated.isdisjoint([path, *iterate_parents(path)]) and os.path.isdir(self._policy.get_real_path(path))
            )
        ]

    def _stage_file(self, staged_path: str, node: Node, original_path: str | None) -> Signature:
        if node.target is not None:
            os.symlink(node.target, staged_path)
        else:
            copy_content(str(self._blobs.get_path(str(node.digest))), staged_path)
            if original_path and os.path.exists(original_path):
                native.copy_metadata(original_path, staged_path)
            write_tags(staged_path, node.tags)
            set_mode_and_mtime(staged_path, node)
        return read_signature(staged_path)


def execute_plan(plan: Plan) -> None:
    for step in plan.clear:
        _execute_step(step)
    Path(plan.stage, _FILL_PHASE_MARKER).touch()
    for step in plan.fill:
        _execute_step(step)


def roll_back(plan: Plan) -> None:
    """Restore the workspace. It is safe to repeat this, and to interrupt it."""
    marker = Path(plan.stage, _FILL_PHASE_MARKER)
    if marker.exists():
        for step in reversed(plan.fill):
            _revert_step(step, plan.stage)
        marker.unlink()
    for step in reversed(plan.clear):
        _revert_step(step, plan.stage)


def read_signature(path: str) -> Signature:
    status = os.lstat(path)
    return status.st_size, status.st_mtime_ns


def _execute_step(step: Step) -> None:
    removed_path = step.path if step.action == "swap" else step.other
    if step.gives_up and read_signature(removed_path) != step.gives_up:
        raise OSError(errno.EBUSY, "it was saved just now", removed_path)
    match step.action:
        case "rename" | "place":
            if os.path.lexists(step.path):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), step.path)
            os.rename(step.other, step.path)
            if step.action == "place":
                native.inherit_permissions(step.path)
        case "swap":
            native.replace_file(step.path, step.other, step.other + _BACKUP_SUFFIX)
        case "chmod":
            set_mode(step.path, step.mode)
        case "mkdir":
            os.mkdir(step.path)
        case "rmdir":
            _remove_if_empty(step.path)


def _revert_step(step: Step, stage: str) -> None:
    exists = os.path.lexists(step.path)
    match step.action:
        case "rename" if exists:
            _revert_rename(step, os.path.basename(stage))
        case "place" if exists and _holds_staged_file(step):
            os.rename(step.path, step.other)
        case "swap" if os.path.lexists(backup := step.other + _BACKUP_SUFFIX):
            if not exists:
                os.rename(backup, step.path)
            elif _holds_staged_file(step):
                native.restore_backup(step.path, step.other, backup)
        case "chmod" if exists and not os.path.islink(step.path):
            set_mode(step.path, step.old_mode)
        case "mkdir":
            _remove_if_empty(step.path)
        case "rmdir" if not exists:
            os.mkdir(step.path)
            os.chmod(step.path, step.old_mode)


def _revert_rename(step: Step, stage_name: str) -> None:
    if not os.path.lexists(step.other):
        os.rename(step.path, step.other)
    elif stage_name in step.path:  # The user has created another file at the source path since the crash.
        source = Path(step.other)
        os.rename(step.path, source.with_stem(f"{source.stem} (recovered {stage_name[-6:]})"))


def _holds_staged_file(step: Step) -> bool:
    return not os.path.lexists(step.other) and read_signature(step.path) == tuple(step.stamp)


def _remove_if_empty(directory: str) -> None:
    if os.path.isdir(directory) and not os.path.islink(directory) and not os.listdir(directory):
        os.rmdir(directory)
