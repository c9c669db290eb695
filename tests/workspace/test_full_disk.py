"""Applying a saved draft when the data directory's disk is full."""

import asyncio
import errno
import os

import pytest

from desktop_agent import Decision, RunStopped
from desktop_agent.core.errors import LandingError
from desktop_agent.storage.audit import AuditLog
from tests.support.trees import ScriptedApprover, write


def test_keep_draft_reports_full_disk_and_can_be_retried(create_agent, directory, monkeypatch):
    (directory / "a.txt").write_text("old")
    chat = create_agent(write("a.txt", "new"), "Done.", confirm=ScriptedApprover(Decision.postpone(), True))
    with pytest.raises(RunStopped):
        chat.run("Go")

    def raise_disk_full(*args, **kwargs):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(AuditLog, "log_event", raise_disk_full)
        with pytest.raises(LandingError, match="Free some disk space"):
            asyncio.run(chat.keep_draft(chat.history()[0].id))
    assert (directory / "a.txt").read_text() == "old"
    asyncio.run(chat.keep_draft(chat.history()[0].id))
    assert (directory / "a.txt").read_text() == "new"
