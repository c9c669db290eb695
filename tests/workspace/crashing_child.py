"""Apply or undo a saved task, and crash or fail just before the Nth write. Usage: WORKSPACE ACTION FAULT N"""

import errno
import os
import sys
from pathlib import Path

from desktop_agent.config import get_data_directory
from desktop_agent.core.errors import LandingError
from desktop_agent.storage.database import Database
from desktop_agent.storage.journal import Journal
from desktop_agent.workspace.history import History
from desktop_agent.workspace.path_policy import PathPolicy
from desktop_agent.workspace.store import UndoStore

EXIT_FAULT_INJECTED = 3
WRITE_EVENTS = ("os.rename", "os.mkdir", "os.rmdir", "os.chmod", "os.link", "os.symlink", "os.remove", "journal")


def main(workspace, action, fault, write_number):
    history = History(PathPolicy(Path(workspace)), UndoStore(get_data_directory(), Database(get_data_directory())))
    draft = history.list_receipts()[0]
    remaining_writes = int(write_number)

    def inject_fault(event, args):
        nonlocal remaining_writes
        opens_for_writing = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) and "lock" not in str(args[0])
        if opens_for_writing or event in WRITE_EVENTS:
            remaining_writes -= 1
            if remaining_writes == 0 and fault == "kill":
                os.kill(os.getpid(), 9)
            if remaining_writes == 0 and event != "journal":
                raise OSError(errno.ENOSPC, "No space left on device")

    save = Journal.save
    Journal.save = lambda *args: sys.audit("journal") or save(*args)
    sys.addaudithook(inject_fault)
    try:
        if action == "land":
            history.apply_draft(draft, draft.changes)
        else:
            history.undo(draft.id)
    except LandingError:
        if remaining_writes > 0:
            raise
    return 0 if remaining_writes > 0 else EXIT_FAULT_INJECTED


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
