"""The tables of tasks, of the blobs that each refers to, and of open transactions."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from desktop_agent.core.changes import Change, Node, Receipt
from desktop_agent.core.mounts import Folder
from desktop_agent.storage.database import Database, parse_stored_json


class Journal:
    def __init__(self, database: Database) -> None:
        self.database = database

    def save(self, receipt: Receipt, workspace: str, session: str = "") -> Receipt:
        """Insert a receipt whose id is 0, else update it."""
        undone = [index for index, change in enumerate(receipt.changes) if change in receipt.undone]
        changes = json.dumps(receipt.changes, default=vars)
        values = (receipt.time, receipt.landed, changes, json.dumps(undone), json.dumps(receipt.outside))
        nodes = [node for change in receipt.changes for node in _get_stored_nodes(change, landed=receipt.landed)]
        with self.database.transaction() as db:
            if receipt.id:
                update = "UPDATE errands SET time = ?, landed = ?, changes = ?, undone = ?, outside = ? WHERE id = ?"
                if not db.execute(update, (*values, receipt.id)).rowcount:
                    receipt = replace(receipt, id=0)
            if not receipt.id:
                cursor = db.execute(
                    "INSERT INTO errands (time, landed, changes, undone, outside, workspace, session, task, folders) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (*values, workspace, session, json.dumps(receipt.task), json.dumps(receipt.folders, default=vars)),
                )
                receipt = replace(receipt, id=cursor.lastrowid or 0)
            db.execute("DELETE FROM kept WHERE errand = ?", (receipt.id,))
            db.executemany(
                "INSERT OR IGNORE INTO kept VALUES (?, ?, ?)", [(receipt.id, node.digest, node.size) for node in nodes]
            )
        return receipt

    def get(self, task_id: int, workspace: str) -> Receipt | None:
        return next(self._select_receipts("id = ? AND workspace = ?", task_id, workspace), None)

    def iterate_workspace_receipts(self, workspace: str) -> Iterator[Receipt]:
        """Newest first."""
        return self._select_receipts("workspace = ? ORDER BY time DESC, id DESC", workspace)

    def list_session_receipts(self, session: str, workspace: str) -> list[Receipt]:
        """Oldest first."""
        return list(self._select_receipts("session = ? AND workspace = ? ORDER BY time, id", session, workspace))

    def get_session_id(self, task_id: int) -> str:
        with self.database.transaction() as db:
            return str(db.execute("SELECT session FROM errands WHERE id = ?", (task_id,)).fetchone()[0])

    def list_tasks_before(self, time: float) -> list[int]:
        with self.database.transaction() as db:
            return [row[0] for row in db.execute("SELECT id FROM errands WHERE time < ? ORDER BY time", (time,))]

    def delete_tasks(self, task_ids: Iterable[int]) -> set[str]:
        """Delete the tasks, and return the digests that they referred to."""
        with self.database.transaction() as db:
            released: set[str] = set()
            for task_id in task_ids:
                released.update(row[0] for row in db.execute("SELECT digest FROM kept WHERE errand = ?", (task_id,)))
                db.execute("DELETE FROM errands WHERE id = ?", (task_id,))
            return released

    def find_unused_digests(self, digests: Iterable[str]) -> set[str]:
        with self.database.transaction() as db:
            return {
                digest
                for digest in digests
                if not db.execute("SELECT 1 FROM kept WHERE digest = ?", (digest,)).fetchone()
            }

    def count_stored_bytes(self) -> int:
        query = (
            "SELECT TOTAL(size) FROM (SELECT DISTINCT digest, size FROM kept JOIN errands ON id = errand WHERE landed)"
        )
        with self.database.transaction() as db:
            return int(db.execute(query).fetchone()[0])

    def record_transaction(self, stage: str, workspace: str, plan: object) -> None:
        with self.database.transaction() as db:
            db.execute("REPLACE INTO landings VALUES (?, ?, ?)", (stage, workspace, json.dumps(plan, default=vars)))

    def delete_transaction(self, stage: str) -> None:
        with self.database.transaction() as db:
            db.execute("DELETE FROM landings WHERE stage = ?", (stage,))

    def list_open_transactions(self, workspace: str) -> list[tuple[str, Any]]:
        with self.database.transaction() as db:
            rows = db.execute("SELECT stage, plan FROM landings WHERE workspace = ?", (workspace,)).fetchall()
        # A plan may use the stages that have none, so it comes before they are removed.
        return sorted(((stage, parse_stored_json(plan)) for stage, plan in rows), key=lambda row: not row[1])

    def list_interrupted_workspaces(self) -> list[str]:
        with self.database.transaction() as db:
            return [row[0] for row in db.execute("SELECT DISTINCT workspace FROM landings")]

    def _select_receipts(self, clause: str, *values: object) -> Iterator[Receipt]:
        """Each is decoded only when it is reached, as one may list many thousands of files."""
        with self.database.transaction() as db:
            query = f"SELECT id, task, time, changes, landed, undone, outside, folders FROM errands WHERE {clause}"
            rows = db.execute(query, values).fetchall()
        for task_id, task, time, changes_json, landed, undone, outside, folders in rows:
            changes = tuple(parse_stored_json(changes_json, object_hook=_decode_object))
            undone_changes = frozenset(changes[index] for index in parse_stored_json(undone))
            mounts = tuple(Folder(**item) for item in parse_stored_json(folders))
            yield Receipt(
                task_id,
                parse_stored_json(task),
                time,
                changes,
                bool(landed),
                undone_changes,
                tuple(parse_stored_json(outside)),
                mounts,
            )


def _decode_object(item: dict[str, Any]) -> Change | Node:
    return Change(**item) if "path" in item else Node(**item)


def _get_stored_nodes(change: Change, *, landed: bool) -> list[Node]:
    if landed and change.to_trash:
        return []
    return [node for node in (change.before if landed else None, change.after) if node and node.digest]
