"""The reviews that the user postponed. Each is deleted with its task."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from desktop_agent.core.decisions import Decision
from desktop_agent.core.evidence import Citation, FieldValue, Record
from desktop_agent.storage.database import Database, parse_stored_json


@dataclass(frozen=True)
class PostponedReview:
    """The evidence that was shown for a draft. `edits` is the approval that the user had prepared, if any."""

    doubt: str
    records: tuple[Record, ...]
    edits: Decision | None = None


class PostponedReviews:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save_review(self, task_id: int, review: PostponedReview) -> None:
        body: dict[str, object] = {"doubt": review.doubt, "records": list(map(asdict, review.records))}
        if edits := review.edits:
            body["edits"] = {"destinations": dict(edits.destinations), "only": edits.only, "remember": edits.remembered}
        with self._database.transaction() as db:
            statement = "REPLACE INTO reviews SELECT id, ? FROM errands WHERE id = ?"
            db.execute(statement, (json.dumps(body, default=sorted), task_id))

    def load_review(self, task_id: int) -> PostponedReview | None:
        with self._database.transaction() as db:
            row = db.execute("SELECT body FROM reviews WHERE errand = ?", (task_id,)).fetchone()
        if not row:
            return None
        body = parse_stored_json(row[0])
        edits = Decision.override_destinations(**body["edits"]) if "edits" in body else None
        return PostponedReview(body["doubt"], tuple(map(_decode_record, body["records"])), edits)


def _decode_record(item: dict[str, Any]) -> Record:
    item["fields"] = tuple(map(_decode_field, item["fields"]))
    return Record(**item)


def _decode_field(item: dict[str, Any]) -> FieldValue:
    if citation := item["citation"]:
        citation = Citation(**citation | {"rows": tuple(citation["rows"])})
    return FieldValue(**item | {"citation": citation})
