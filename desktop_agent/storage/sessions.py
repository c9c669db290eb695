"""Saved chats: their titles, their usage and the model's history."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, field

from desktop_agent.core.events import Entry, UserEvent
from desktop_agent.core.formatting import escape_invisible
from desktop_agent.core.messages import Call, Message, Usage
from desktop_agent.core.mounts import Folder
from desktop_agent.storage.database import Database, parse_stored_json
from desktop_agent.storage.transcripts import Transcripts


@dataclass(frozen=True)
class Session:
    id: str
    title: str
    workspace: str
    updated: float = 0
    usage: Usage = field(default_factory=Usage)
    folders: tuple[Folder, ...] = ()


class Sessions:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.transcripts = Transcripts(database)

    def all(self) -> list[Session]:
        """Return all sessions, newest first."""
        return self._select_sessions("ORDER BY updated DESC")

    def get(self, session: str) -> Session | None:
        return next(iter(self._select_sessions("WHERE id = ?", session)), None)

    def start_session(self, session: str, task: str, workspace: str) -> None:
        with self._database.transaction() as db:
            db.execute(
                "INSERT INTO sessions (id, title, workspace, updated) VALUES (?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET workspace = excluded.workspace, updated = excluded.updated",
                (session, _normalize_title(task), workspace, time.time()),
            )

    def set_folders(self, session: str, folders: Sequence[Folder]) -> None:
        with self._database.transaction() as db:
            db.execute("UPDATE sessions SET folders = ? WHERE id = ?", (json.dumps(folders, default=vars), session))

    def append(self, session: str, messages: list[Message], entries: list[Entry], usage: Usage) -> None:
        with self._database.transaction() as db:
            updated_count = db.execute(
                "UPDATE sessions SET input_tokens = input_tokens + ?, output_tokens = output_tokens + ?, "
                "cost = cost + ? WHERE id = ?",
                (usage.input_tokens, usage.output_tokens, usage.cost, session),
            ).rowcount
            if updated_count:
                rows = [(session, json.dumps(asdict(message), default=repr)) for message in messages]
                db.executemany("INSERT INTO messages (session, body) VALUES (?, ?)", rows)
                self.transcripts.add_entries(session, entries)

    def get_messages(self, session: str, start: int = 0) -> list[Message]:
        with self._database.transaction() as db:
            query = "SELECT body FROM messages WHERE session = ? AND id >= ? ORDER BY id"
            rows = db.execute(query, (session, start)).fetchall()
        return [
            Message(
                **body
                | {
                    "calls": tuple(Call(**call) for call in body["calls"]),
                    "images": tuple(body.get("images", ())),
                    "answers": body["answers"] and Call(**body["answers"]),
                }
            )
            for body in (parse_stored_json(row[0]) for row in rows)
        ]

    def get_transcript(self, session: str) -> list[Entry]:
        return [entry for _, entry in self.transcripts.page(session).entries]

    def rename(self, session: str, title: str) -> None:
        if not title.strip():
            raise ValueError("A chat's title cannot be empty.")
        with self._database.transaction() as db:
            db.execute("UPDATE sessions SET title = ? WHERE id = ?", (_normalize_title(title), session))

    def get_unsent(self, session: str) -> UserEvent:
        """Return the unsent text and attachments. An empty `session` denotes a chat that is not saved yet."""
        with self._database.transaction() as db:
            row = db.execute("SELECT body FROM unsent WHERE session = ?", (session,)).fetchone()
        text, attachments = parse_stored_json(row[0]) if row else ("", ())
        return UserEvent(text, tuple(attachments))

    def save_unsent(self, session: str, unsent: UserEvent) -> None:
        with self._database.transaction() as db:
            db.execute("DELETE FROM unsent WHERE session = ?", (session,))
            if (unsent.content or unsent.attachments) and (not session or self.get(session)):
                db.execute("INSERT INTO unsent VALUES (?, ?)", (session, json.dumps(astuple(unsent))))

    def delete(self, session: str) -> None:
        with self._database.transaction() as db:
            self.transcripts.truncate(session, 0)
            db.execute("DELETE FROM unsent WHERE session = ?", (session,))
            db.execute("DELETE FROM sessions WHERE id = ?", (session,))

    def _select_sessions(self, clause: str, *values: str) -> list[Session]:
        columns = "id, title, workspace, updated, input_tokens, output_tokens, cost, folders"
        with self._database.transaction() as db:
            rows = db.execute(f"SELECT {columns} FROM sessions {clause}", values).fetchall()
        return [
            Session(
                session_id,
                title,
                workspace,
                updated,
                Usage(*usage),
                tuple(Folder(**item) for item in parse_stored_json(mounts)),
            )
            for session_id, title, workspace, updated, *usage, mounts in rows
        ]


def _normalize_title(text: str) -> str:
    return escape_invisible(" ".join(text.split())[:80])
