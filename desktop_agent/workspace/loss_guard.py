"""The check behind every writer: a rewritten document keeps the content that the user did not ask to remove."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping

from desktop_agent.core.changes import Node
from desktop_agent.core.errors import ToolError
from desktop_agent.documents.integrity import comparison, replay
from desktop_agent.documents.integrity.office import FORMULA, SHEET_PREFIX
from desktop_agent.documents.worker import isolated
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.draft import Entries
from desktop_agent.workspace.files import RefusedVersion, Workspace

_REMOVAL_VERB = r"\b(?:remove|delete|drop|strip|clear|get rid of|take out)\b"
_MAX_WORDS_BEFORE_OBJECT = 3
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")


def guard_documents(workspace: Workspace, since: Entries, request: str = "") -> None:
    """Check each document that changed after the draft mark `since`.

    If one lost content that `request` does not ask to remove, rewind the draft to `since` and raise `ToolError`.
    """
    draft = workspace.draft
    for path, node in list(draft.entries.items()):
        if not (node and node.digest and get_suffix(path) in comparison.SUFFIXES) or node == since.get(path):
            continue
        previous = since.get(path) or since.get(node.origin or path) or draft.get_disk_node(node.origin or path)
        if previous and previous.kind == "file" and previous.digest != node.digest and not previous.online_only:
            try:
                _check_document(workspace, path, previous, node, request)
            except ToolError:
                draft.restore_snapshot(since)
                raise


def accept_refused_version(workspace: Workspace, path: str) -> None:
    refused = workspace.refused_versions[path]
    if workspace.draft.get_node(path) != refused.previous:
        raise ToolError(f"{path} has changed since that save was refused. Make the change again.")
    refused.is_accepted = True
    workspace.user_warnings.pop(_format_refusal(path, refused.losses), None)
    workspace.draft.set_node(path, refused.node)
    workspace.warn(f"Removed from {path}: {refused.losses}.")


def _check_document(workspace: Workspace, path: str, previous: Node, node: Node, request: str) -> None:
    if (refused := workspace.refused_versions.get(path)) and refused.node == node and refused.is_accepted:
        if get_suffix(path) in _WORKBOOK_SUFFIXES:
            _patch_workbook(workspace, path, replay.restore_formula_values, node)
        return
    lost = _find_losses(workspace, path, previous, node)
    unrequested = {name: count for name, count in lost.items() if not _is_removal_requested(name, request)}
    is_rewritten_workbook = get_suffix(path) in _WORKBOOK_SUFFIXES and node.digest not in workspace.patched_digests
    if is_rewritten_workbook and unrequested == lost and _replay_edits(workspace, path, previous, node):
        if FORMULA in lost:
            workspace.warn(f"Cells of {path} that were not given new values keep their formulas.")
        return
    if unrequested:
        description = _describe_losses(unrequested)
        workspace.refused_versions[path] = RefusedVersion(node, previous, _describe_losses(lost))
        workspace.user_warnings[_format_refusal(path, _describe_losses(lost))] = None
        raise ToolError(
            f"Nothing from this step was kept: saving {path} that way would lose its {description}. "
            "Use the file tools, which keep everything, or save under a new name. "
            f"Only if the user asked for that to be removed, call accept_loss({path!r})."
        )
    if lost:
        workspace.warn(f"Removed from {path}: {_describe_losses(lost)}.")
    if is_rewritten_workbook:
        _patch_workbook(workspace, path, replay.restore_formula_values, node)


def _replay_edits(workspace: Workspace, path: str, previous: Node, node: Node) -> bool:
    is_small = max(previous.size, node.size) <= replay.MAX_REPLAY_BYTES
    return is_small and _patch_workbook(workspace, path, replay.replay_cell_edits, previous, node)


def _patch_workbook(workspace: Workspace, path: str, patch: Callable[..., list[str] | None], *sources: Node) -> bool:
    """Store the output of `patch` at `path`, and return whether there was any. `patch` returns None for none."""
    draft = workspace.draft
    with tempfile.TemporaryDirectory(dir=draft.blobs.directory.parent) as directory:
        output_file = os.path.join(directory, "output")
        try:
            warnings = isolated(patch, draft.cancel_event)(output_file, *map(draft.get_content_path, sources))
        except ToolError:
            draft.raise_if_cancelled()
            return False
        if warnings is None:
            return False
        workspace.write_from(path, output_file)
    for warning in warnings:
        workspace.warn(f"In {path}, {warning}.")
    return True


def _find_losses(workspace: Workspace, path: str, previous: Node, node: Node) -> dict[str, int]:
    draft = workspace.draft
    is_patched = node.digest in workspace.patched_digests
    compare = isolated(comparison.find_lost_features, draft.cancel_event)
    try:
        return compare(
            draft.get_content_path(previous), draft.get_content_path(node), get_suffix(path), is_patched=is_patched
        )
    except ToolError as error:
        raise ToolError(f"Nothing from this step was kept: {path} could not be opened after it, as {error}.") from error


def _is_removal_requested(feature: str, request: str) -> bool:
    """Recognise only a direct order, such as "delete the chart". In other cases `accept_loss` asks the user."""
    names = [feature.removeprefix(SHEET_PREFIX).removesuffix("”")] if "“" in feature else feature.split(" or ")
    objects = "|".join(re.escape(name) for name in names)
    gap = rf"(?:\s+(?!from\b|in\b|of\b|but\b|keep\b|and\b)\w+){{0,{_MAX_WORDS_BEFORE_OBJECT}}}"
    pattern = rf"(?<!not )(?<!n't )(?<!n’t )(?<!never ){_REMOVAL_VERB}{gap}\s+[\"'“]?(?:{objects})(?:e?s)?\b"
    return re.search(pattern, request, re.IGNORECASE) is not None


def _format_refusal(path: str, losses: str) -> str:
    return f"One attempt to save {path} was refused, as it would have lost this: {losses}."


def _describe_losses(lost: Mapping[str, int]) -> str:
    return ", ".join(name if count == 1 else f"{name} ({count:,})" for name, count in sorted(lost.items()))
