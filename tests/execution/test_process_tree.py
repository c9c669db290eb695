"""No descendant outlives a command, on any system."""

import os
import sys

import psutil
import pytest

from desktop_agent.execution import process

START_GRANDCHILD = """
import subprocess, sys, time
print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"]).pid, flush=True)
"""


@pytest.mark.parametrize("parent_exits", [True, False])
async def test_descendants_are_terminated_with_command(tmp_path, parent_exits):
    code = START_GRANDCHILD if parent_exits else f"{START_GRANDCHILD}time.sleep(100)"
    output = []

    def terminate_after_output():
        return "the test ended it" if not parent_exits and "\n" in "".join(output) else ""

    outcome = await process.run_process(
        [sys.executable, "-c", code], tmp_path, os.environ, 60, 100, terminate_after_output, output.append
    )
    assert outcome.ok == parent_exits
    try:
        grandchild = psutil.Process(int(outcome.stdout))
        psutil.wait_procs([grandchild], timeout=3)
        assert grandchild.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        pass
