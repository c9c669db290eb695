"""One chat's history and transcript, saved at each step."""

import asyncio
from collections.abc import Sequence

from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.events import Entry
from desktop_agent.core.messages import CORRECTION, Message, Usage
from desktop_agent.storage.sessions import Sessions

_INTERRUPTED = "Cancelled before it finished. Nothing was changed."
_MAX_HISTORY_TASKS = 100  # Without a bound, each task in a long chat would start later than the last


class Conversation:
    def __init__(self, sessions: Sessions, session_id: str) -> None:
        self.id = session_id
        self._sessions = sessions
        self.messages: list[Message] = []
        self._saved_count = 0
        self._entries: list[Entry] = []
        self._usage = Usage()

    def start_task(self, task: str, workspace: str) -> None:
        """Start a task from what is saved, which another process may have added to. This blocks."""
        self._sessions.start_session(self.id, task, workspace)
        transcripts = self._sessions.transcripts
        self.messages = self._sessions.get_messages(
            self.id, transcripts.get_recent_start_id(self.id, _MAX_HISTORY_TASKS)
        )
        self._saved_count = len(self.messages)
        if transcripts.was_interrupted(self.id):
            self.add_note("That task was interrupted. None of its changes were made.")

    def add_messages(self, messages: Sequence[Message]) -> None:
        """A call that has no result gets one, so that the history is always valid."""
        answered = {message.answers.id for message in messages if message.answers}
        open_calls = [call for message in messages for call in message.calls if call.id not in answered]
        self.messages += [*messages, *(Message("tool", _INTERRUPTED, answers=call) for call in open_calls)]

    def get_request(self) -> Message:
        return next(message for message in reversed(self.messages) if message.role == "user")

    def add_note(self, text: str) -> None:
        self.messages.append(Message("note", text))

    def add_correction(self, text: str) -> None:
        """Add a note that the user refused or amended a draft."""
        self.messages.append(Message("note", text, intent=CORRECTION))

    def add_entry(self, entry: Entry) -> None:
        self._entries.append(entry)

    def add_usage(self, usage: Usage) -> None:
        self._usage += usage

    async def save(self) -> None:
        messages = self.messages[self._saved_count :]
        entries = self._entries
        usage = self._usage
        self._saved_count = len(self.messages)
        self._entries = []
        self._usage = Usage()
        await await_shielded(asyncio.to_thread(self._sessions.append, self.id, messages, entries, usage))
