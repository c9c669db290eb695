import shutil
import subprocess

import pytest

from tests.conftest import unavailable


@pytest.fixture
def x_server(monkeypatch):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        unavailable("Xvfb and xdotool are not installed")
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "1120x720x24"], stdout=subprocess.PIPE, text=True
    ) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
        yield
        server.terminate()
