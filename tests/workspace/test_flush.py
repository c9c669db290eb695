"""New content reaches the storage device before old content is removed."""

import os
import sys
import tempfile

import pytest

from desktop_agent.workspace.platforms import native


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has syncfs and /dev/shm")
def test_large_batch_also_flushes_file_on_another_file_system(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    flushed_devices = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed_devices.append(os.fstat(descriptor).st_dev))
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as other:
        native.flush_files([other.name] * 200 + [str(tmp_path / "file")])
    assert flushed_devices == [tmp_path.stat().st_dev]
