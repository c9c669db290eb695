"""Rewind a chat to an earlier request, so that the request can be sent again."""

from collections.abc import Sequence
from dataclasses import dataclass

from desktop_agent.api.chat import SavedChat
from desktop_agent.api.data import Data
from desktop_agent.core.changes import Receipt


@dataclass(frozen=True)
class Rewind:
    """The part of a chat that a resend replaces: the transcript from `first_entry` (0 if none is saved)."""

    first_entry: int
    receipts: Sequence[Receipt]  # oldest first

    @property
    def applied_receipts(self) -> list[Receipt]:
        """The receipts with changes still in effect, in the order in which to undo them."""
        return [receipt for receipt in reversed(self.receipts) if receipt.landed and receipt.standing]

    def apply(self, chat: SavedChat, data: Data) -> None:
        """Discard the drafts and cut the transcript. Applied changes stay. This blocks."""
        for receipt in self.receipts:
            if receipt.changes and not receipt.landed:
                chat.discard_draft(receipt.id)
        if self.first_entry:
            data.cut_chat(chat.session.id, self.first_entry)
