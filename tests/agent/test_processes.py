import os
import subprocess
import sys

import pytest

from desktop_agent import ChangesEvent, call
from tests.support.platforms import IS_WINE
from tests.support.trees import ScriptedApprover


@pytest.mark.skipif(IS_WINE, reason="Wine 8 lacks SystemProcessIdInformation, which psutil uses for process names")
def test_process_kill_terminates_only_approved_process_and_never_the_app(create_agent):
    argv = [sys.executable, "-c", "input()", "pytest-server"]
    with (
        subprocess.Popen(argv, stdin=subprocess.PIPE) as approved,
        subprocess.Popen(argv, stdin=subprocess.PIPE) as other,
    ):
        kill_calls = [call("process_kill", pid=pid) for pid in (approved.pid, other.pid, os.getpid())]
        approver = ScriptedApprover(True, False)
        agent = create_agent([call("process_list", name="pytest"), *kill_calls], "ok", confirm=approver)
        (receipt,) = [event.receipt for event in agent.stream("Stop my test server") if isinstance(event, ChangesEvent)]
        listing, ended, denied, own = (message.content for message in agent.model.prompts[-1].messages[-4:])
        pids = {int(row.split()[0]) for row in listing.splitlines()}
        assert {approved.pid, other.pid} <= pids and os.getpid() not in pids
        assert [request.commands[0].split(",")[0] for request in approver.requests] == [
            f"Process {process.pid}" for process in (approved, other)
        ]
        assert "Ended" in ended and "denied" in denied and "this app" in own and other.poll() is None
        assert receipt.outside == (f"Ended process {approved.pid}",)
        other.communicate(b"\n")
