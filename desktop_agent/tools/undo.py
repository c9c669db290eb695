"""The undo tool. Its changes are drafted and approved like any others."""

from dataclasses import replace

from desktop_agent.core.errors import ToolError
from desktop_agent.core.messages import Example
from desktop_agent.tools.base import Context, Effect, ToolGroup, tool
from desktop_agent.workspace.files import Workspace

UNDO = ToolGroup("undo", "revert the last task")
_EXAMPLE = Example(
    "that was wrong, undo it", "edit", "Files: a.txt\nAlso ready:\nundo_last_errand()", "undo_last_errand()"
)


@tool(
    effect=Effect.DRAFT,
    says="Drafted taking back the last task",
    group=UNDO,
    example=_EXAMPLE,
)
def undo_last_errand(context: Context, workspace: Workspace) -> None:
    """Put the files back as they were before the last task of this chat."""
    history = context.history
    draft = workspace.draft
    receipts = (
        history.store.journal.list_session_receipts(context.chat_id, str(history.path_policy.root)) if history else []
    )
    receipt = next((item for item in reversed(receipts) if item.landed and item.standing), None)
    if not history or not receipt:
        raise ToolError("This chat has changed no files, so there is nothing to undo. Tell the user so.")
    if draft.entries:
        raise ToolError("Undo first, before any other change.")
    reversed_changes = [change.get_inverse() for change in receipt.standing]
    if problems := history.check_conflicts(receipt, reversed_changes, undoing=True) or {
        change: "" for change in reversed_changes if change.to_trash
    }:
        raise ToolError(f"{next(iter(problems)).old_path} cannot be put back this way. The receipt's Undo says why.")
    current_nodes = {change: draft.get_node(change.old_path) for change in reversed_changes}
    for change in (change for change in reversed_changes if change.vacates):
        draft.set_node(change.old_path, None)
    for change, node in current_nodes.items():
        if change.after and node and not change.rewrites:
            draft.set_node(change.path, replace(node, mode=change.after.mode))
        elif change.after:
            draft.set_node(change.path, replace(change.after, origin=node.origin if node else None))
