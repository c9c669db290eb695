"""The app's data directory: all chats and the undo store."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from desktop_agent.config import get_attachments_directory, get_data_directory
from desktop_agent.core import events, formatting
from desktop_agent.core.changes import get_visible_changes
from desktop_agent.core.closeable import Closeable
from desktop_agent.core.messages import Message, Usage
from desktop_agent.storage.database import Database
from desktop_agent.storage.sessions import Session, Sessions
from desktop_agent.storage.transcripts import Hit, Page
from desktop_agent.workspace.history import recover_workspaces
from desktop_agent.workspace.store import UndoStore

__all__ = ["Data", "Hit", "Page"]


class Data(Closeable):
    def __init__(self) -> None:
        self.folder = get_data_directory()
        self._database = Database(self.folder)
        self.sessions = Sessions(self._database)
        self.undo_store = UndoStore(self.folder, self._database)

    def search_chats(self, text: str) -> list[Hit]:
        """Chats whose title, or one request or answer, holds every word, newest first."""
        return self.sessions.transcripts.search(text)

    def rename_chat(self, session: str, title: str) -> None:
        self.sessions.rename(self.saved(session).id, title)

    def export_chat(self, session: str) -> str:
        """The chat as Markdown: requests, steps in plain words, receipts and answers."""
        title = self.saved(session).title
        parts = (part for entry in self.sessions.get_transcript(session) for part in _format_markdown(entry))
        return formatting.escape_invisible("\n\n".join([f"# {title}", *parts])) + "\n"

    def cut_chat(self, session: str, request: int) -> None:
        """Delete the entry numbered `request` and all later ones.

        Notes tell the model of changes that remain applied.
        """
        with self._database.transaction():
            entries = self.sessions.transcripts.page(session, since=request).entries
            notes = [
                Message(
                    "note",
                    "A request that was withdrawn did this: "
                    f"{formatting.summarize_changes(receipt.standing, past=True)}.",
                )
                for receipt in (entry.receipt for _, entry in entries if isinstance(entry, events.ChangesEvent))
                if receipt.landed and receipt.standing
            ]
            self.sessions.transcripts.truncate(session, request)
            self.sessions.append(session, notes, [], Usage())

    def delete_chat(self, session: str) -> None:
        """Delete a chat and its pasted images. The workspace's files and history are kept."""
        if self.sessions.get(session):
            self.sessions.delete(session)
            shutil.rmtree(get_attachments_directory() / session, ignore_errors=True)

    def recover(self) -> list[str]:
        """Roll back transactions that a crash interrupted, and return the affected directories."""
        return recover_workspaces(self.undo_store)

    def set_aside(self) -> Path:
        """Move the database and the undo data to a backup directory, and return that directory."""
        self.close()
        (backup_directory := self.folder / f"damaged-{time.strftime('%Y%m%d-%H%M%S')}").mkdir()
        for part in [*self.folder.glob("blobs"), *self.folder.glob(f"{self._database.path.name}*")]:
            part.rename(backup_directory / part.name)
        self.undo_store = UndoStore(self.folder, self._database)
        return backup_directory

    def close(self) -> None:
        self._database.close()

    def saved(self, session: str) -> Session:
        if not (saved := self.sessions.get(session)):
            raise ValueError(f"There is no saved session {session!r}. See list_sessions().")
        return saved


def _format_markdown(entry: events.Entry) -> Iterator[str]:
    match entry:
        case events.UserEvent(text, attachments):
            yield from ("## You", text, *(f"Attached: {path}" for path in attachments), "## Desktop Agent")
        case events.TextEvent(text) | events.FinalAnswerEvent(text):
            yield text
        case events.ToolResultEvent(summary=text) | events.StoppedEvent(message=text) | events.ErrorEvent(text):
            yield f"> {formatting.escape_to_one_line(text)}"
        case events.ChangesEvent(receipt):
            yield f"**{formatting.format_headline(receipt)}**"
            yield "\n".join(
                f"- {formatting.describe_change(change, past=receipt.landed)}"
                for change in get_visible_changes(receipt.changes)
            )
