"""Apply a user's destination overrides to a change set, under the same checks as the model's changes."""

import os
import posixpath
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from desktop_agent.core.changes import (
    Change,
    Dependencies,
    Node,
    get_parent_directories,
    get_visible_changes,
    iterate_parents,
)
from desktop_agent.core.decisions import Decision, DestinationOverride
from desktop_agent.core.errors import SandboxViolationError
from desktop_agent.core.folding import fold_file_name
from desktop_agent.workspace.disk import is_case_insensitive, is_same_volume
from desktop_agent.workspace.path_policy import PathPolicy

_MAX_NAME_BYTES = 255
_MAX_DIRECTORY_MODE = 0o755


@dataclass(frozen=True)
class AmendedChanges:
    """`changes` is valid only if `errors` is empty. `errors` maps a proposed path to a message."""

    changes: Sequence[Change] = ()
    overrides: tuple[DestinationOverride, ...] = ()
    declined: Sequence[Change] = ()
    errors: Mapping[str, str] = field(default_factory=dict)


def apply_decision(
    changes: Sequence[Change],
    decision: Decision,
    policy: PathPolicy,
    find_conflicts: Callable[[Sequence[Change]], Mapping[Change, str]],
) -> AmendedChanges:
    """Drop the changes that `decision.only` excludes, then redirect the rest. This blocks."""
    visible = get_visible_changes(changes)
    selected = list(changes)
    if decision.only is not None:
        selected = Dependencies(changes).exclude_changes(
            change for change in visible if change.path not in decision.only
        )
    kept = set(selected)
    declined = [change for change in visible if change not in kept]
    if not decision.destinations:
        return AmendedChanges(selected, declined=declined)

    errors = _find_unknown_paths(changes, decision.destinations)
    overrides = _expand_overrides([change for change in visible if change in kept and change.arrives], decision)
    errors |= {
        override.proposed_path: message
        for change, override in overrides.items()
        if (message := _check_path(change, override.new_path, policy))
    }
    overrides = {change: override for change, override in overrides.items() if override.proposed_path not in errors}
    fold = fold_file_name if is_case_insensitive(policy.root) else str
    overrides = _unify_directory_case(selected, overrides, fold)
    amended = _redirect_changes(selected, overrides, policy)
    errors |= _find_collisions(amended, overrides, fold)
    # An override can also block a change that needed its file to leave, so every arrival is checked again.
    proposed_paths = {override.new_path: override.proposed_path for override in overrides.values()}
    for change, problem in find_conflicts(amended).items():
        if change.arrives and not change.is_folder:
            errors.setdefault(proposed_paths.get(change.path, change.path), f"{change.path} {problem}")
    return AmendedChanges(amended, tuple(overrides.values()), declined, errors)


def _find_unknown_paths(changes: Sequence[Change], destinations: Mapping[str, str]) -> dict[str, str]:
    arriving = {change.path for change in changes if change.arrives}
    known = arriving | get_parent_directories(arriving)
    return {
        path: f"{path} is not the proposed destination of a moved or created file."
        for path in destinations
        if path.rstrip("/") not in known
    }


def _expand_overrides(arrivals: Sequence[Change], decision: Decision) -> dict[Change, DestinationOverride]:
    """Resolve directory keys and values to one override per change. The longest matching key applies."""
    keys = {key.rstrip("/"): key for key in decision.destinations}
    overrides = {}
    for change in arrivals:
        prefix = next((path for path in (change.path, *iterate_parents(change.path)) if path in keys), None)
        if prefix is None:
            continue
        new_path = decision.destinations[keys[prefix]].replace(os.sep, "/")
        if prefix != change.path:
            new_path = posixpath.join(new_path, change.path.removeprefix(f"{prefix}/"))
        elif new_path.endswith("/") and not change.is_folder:
            new_path += posixpath.basename(change.path)
        new_path = posixpath.normpath(new_path)
        if new_path != change.path:
            remember = keys[prefix] in decision.remembered
            overrides[change] = DestinationOverride(change.old_path, change.path, new_path, remember)
    return overrides


def _check_path(change: Change, new_path: str, policy: PathPolicy) -> str:
    """Return an error message, or an empty string if `new_path` is acceptable."""
    try:
        policy.check_writable(new_path)
        if change.after and change.after.target is not None:
            policy.check_link(new_path, change.after.target)
    except SandboxViolationError as error:
        return str(error)
    if any(len(name.encode(errors="replace")) > _MAX_NAME_BYTES for name in new_path.split("/")):
        return f"{new_path} has a name that is longer than {_MAX_NAME_BYTES} bytes."
    source_root = policy.get_root(change.old_path)
    target_root = policy.get_root(new_path)
    if change.source and source_root != target_root and not is_same_volume(source_root, target_root):
        return f"{new_path} is on another disk. Ask for that move in a request of its own."
    return ""


def _unify_directory_case(
    changes: Sequence[Change], overrides: Mapping[Change, DestinationOverride], fold: Callable[[str], str]
) -> dict[Change, DestinationOverride]:
    """On a case-insensitive file system, give each directory one spelling, so that it is created once."""
    directories = get_parent_directories(change.path for change in changes if change not in overrides)
    spellings = {fold(directory): directory for directory in directories}
    unified = {}
    for change, override in overrides.items():
        *directory_names, file_name = override.new_path.split("/")
        directory = ""
        for name in directory_names:
            directory = posixpath.join(directory, name)
            directory = spellings.setdefault(fold(directory), directory)
        unified[change] = replace(override, new_path=posixpath.join(directory, file_name))
    return unified


def _redirect_changes(
    changes: Sequence[Change], overrides: Mapping[Change, DestinationOverride], policy: PathPolicy
) -> list[Change]:
    visible = set(get_visible_changes(changes))
    freed_paths = {change.path for change in overrides}
    result = []
    for change in changes:
        if override := overrides.get(change):
            if override.new_path != change.source:
                result.append(replace(change, path=override.new_path))
            elif change.rewrites:
                result.append(replace(change, path=override.new_path, source=None))
        elif change.kind == "delete" and change.path in freed_paths:
            continue  # it was deleted only to be replaced
        elif change in visible or change.kind != "create":
            result.append(change)

    needed = get_parent_directories(change.path for change in result if change.arrives)
    retained = [change.path for change in changes if change.kind == "delete" and change.path in freed_paths]
    occupied = get_parent_directories([*retained, *(override.new_path for override in overrides.values())])
    result = [c for c in result if not (c.kind == "delete" and c.is_folder and c.path in occupied)]
    directory_node = Node("folder", mode=policy.root.stat().st_mode & _MAX_DIRECTORY_MODE)
    planned = {change.path: change for change in changes if change.is_folder and change.arrives}
    for directory in sorted(needed - {change.path for change in result if change.arrives}):
        if not os.path.isdir(policy.get_real_path(directory)) or directory in planned:
            result.append(planned.get(directory) or Change(directory, None, directory_node))
    return result


def _find_collisions(
    changes: Sequence[Change], overrides: Mapping[Change, DestinationOverride], fold: Callable[[str], str]
) -> dict[str, str]:
    """Find the overrides that conflict with another change in the set."""
    arrivals = [change for change in changes if change.arrives]
    counts = Counter(fold(change.path) for change in arrivals)
    files = {fold(change.path) for change in arrivals if not change.is_folder}
    directories = get_parent_directories(counts)
    errors = {}
    for change, override in overrides.items():
        key = fold(override.new_path)
        if counts[key] > 1 or (key in directories and not change.is_folder):
            errors[override.proposed_path] = f"{override.new_path} is the destination of another change too."
        elif not files.isdisjoint(iterate_parents(key)):
            errors[override.proposed_path] = f"{override.new_path} is inside a path that becomes a file."
    return errors
