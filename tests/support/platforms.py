"""A pytest plugin that skips a test at the moment when it uses something that Windows or Wine lacks."""

import ctypes
import os
import shutil
import sys

import pytest

from desktop_agent import ScriptedModel
from tests.conftest import unavailable

IS_WINDOWS = sys.platform == "win32"
IS_WINE = IS_WINDOWS and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")
_SANDBOXED_TOOLS = ("execute_command", "execute_code")

requires_posix_modes = pytest.mark.skipif(IS_WINDOWS, reason="Windows has no POSIX permission bits")
requires_sandbox = pytest.mark.skipif(IS_WINDOWS, reason="Windows has no sandbox or POSIX shell")
windows_only = pytest.mark.skipif(not IS_WINDOWS, reason="tests behaviour of Windows")


def require_libreoffice():
    if IS_WINE:
        pytest.skip("the Wine prefix has no LibreOffice")
    if not shutil.which("soffice"):
        unavailable("LibreOffice is not installed")


@pytest.fixture(autouse=IS_WINDOWS)
def skip_unsupported_features(request, monkeypatch, tmp_path):
    """A test that scripts a command expects a sandbox, unless it has the marker `unsandboxed`."""
    original_init = ScriptedModel.__init__

    def init_unless_sandbox_needed(model, *replies, **keywords):
        calls = [call for reply in replies for call in (reply if isinstance(reply, list) else [reply])]
        if any(getattr(call, "name", "") in _SANDBOXED_TOOLS for call in calls):
            pytest.skip(requires_sandbox.kwargs["reason"])
        original_init(model, *replies, **keywords)

    if not request.node.get_closest_marker("unsandboxed"):
        monkeypatch.setattr(ScriptedModel, "__init__", init_unless_sandbox_needed)
    if IS_WINE:  # This follows the creation of `tmp_path`, for which pytest makes a link.
        monkeypatch.setattr(os, "symlink", lambda *_, **__: pytest.skip("Wine cannot create symbolic links"))


def pytest_configure(config):
    config.addinivalue_line("markers", "unsandboxed: the test's commands need no sandbox, so it also runs on Windows")
