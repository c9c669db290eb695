"""The audit log: one JSON line for each call, result and confirmation."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from desktop_agent.core.changes import Change
from desktop_agent.core.decisions import Decision, Request
from desktop_agent.core.messages import Json

# Any other text may be, or may quote, the content of a file.
_PLAIN_TEXT_ARGUMENTS = {"path", "source", "destination", "folder", "pattern", "command"}


def compute_fingerprint(value: object) -> Json:
    data = value if isinstance(value, bytes) else str(value).encode(errors="replace")
    return {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}


class AuditLog:
    def __init__(self, directory: Path, session: str, agent: str | None) -> None:
        self._log_directory = directory / "logs"
        self._log_directory.mkdir(exist_ok=True)
        self._labels = {"session": session, "agent": agent}

    def log_call(self, tool: str, args: Json) -> None:
        logged = {
            name: value
            if name in _PLAIN_TEXT_ARGUMENTS or isinstance(value, int | float | None)
            else compute_fingerprint(value)
            for name, value in args.items()
        }
        self.log_event("call", tool=tool, args=logged)

    def log_result(self, tool: str, ok: bool, value: object) -> None:  # noqa: FBT001
        self.log_event("result", tool=tool, ok=ok, result=compute_fingerprint(value))

    def log_decision(self, request: Request, decision: Decision, *, was_asked: bool) -> None:
        details: dict[str, object] = {
            "act": request.act,
            "changes": _serialize_changes(request.changes),
            "allowed": decision.allowed,
            "only": None if decision.only is None else sorted(decision.only),
        }
        if decision.destinations:
            details["destinations"] = dict(decision.destinations)
        if request.output_path:
            details["output_path"] = request.output_path
        self.log_event("confirmation", asked=was_asked, **details)

    def log_applied_changes(self, task_id: int, changes: Sequence[Change]) -> None:
        self.log_event("landed", errand=task_id, changes=_serialize_changes(changes))

    def log_event(self, event: str, **details: object) -> None:
        now = datetime.now().astimezone()
        line = json.dumps({"time": now.isoformat(), "event": event, **self._labels, **details}, default=str)
        with open(self._log_directory / f"audit_{now:%Y-%m-%d}.jsonl", "a", encoding="utf-8") as log:
            log.write(line + "\n")


def _serialize_changes(changes: Sequence[Change]) -> list[dict[str, object]]:
    return [
        {"kind": change.kind, "path": change.path, "source": change.source, "bytes": node.size, "sha256": node.digest}
        for change in changes
        if (node := change.after or change.before)
    ]
