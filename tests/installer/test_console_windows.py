"""No console window may open on Windows while the app runs as a GUI process."""

import ast
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import desktop_agent
from installer.project import INSTALLER_DIRECTORY
from tests.support.platforms import windows_only

PACKAGE_DIRECTORY = Path(desktop_agent.__file__).parent
SPAWN_FUNCTION = re.compile(r"subprocess\.(Popen|run|call|check_\w+)|asyncio\.create_subprocess_\w+|os\.(system|popen)")
POSIX_ONLY_MODULES = {
    "cli/__init__.py",  # notify-send
    "config/login_shell.py",
    "execution/guest/remote/relay.py",
    "execution/local/sandbox_probe.py",
}
PE_HEADER_POINTER_OFFSET = 0x3C
PE_SUBSYSTEM_OFFSET = 0x5C
IMAGE_SUBSYSTEM_WINDOWS_GUI = 2

# The child is started without flags, as libraries do. It reports whether it shares its parent's console.
PARENT_SCRIPT = """
import pathlib, subprocess, sys
from desktop_agent.cli.hidden_console import attach_hidden_console
if sys.argv[1] == "True":
    attach_hidden_console()
child_script = '''
import ctypes, os
pids = (ctypes.c_ulong * 16)()
ctypes.windll.kernel32.GetConsoleProcessList(pids, len(pids))
print(os.getppid() in pids)
'''
output = subprocess.check_output([sys.argv[2], "-c", child_script], stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
pathlib.Path("result.txt").write_bytes(output)
"""


def test_every_spawn_on_windows_passes_no_window_flag():
    modules_without_flag = {
        path.relative_to(PACKAGE_DIRECTORY).as_posix()
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call)
        and SPAWN_FUNCTION.fullmatch(ast.unparse(node.func))
        and not any(item.arg == "creationflags" and "NO_CONSOLE_WINDOW" in ast.unparse(item) for item in node.keywords)
    }
    assert modules_without_flag == POSIX_ONLY_MODULES


def test_installer_entries_start_pythonw():
    lines = (INSTALLER_DIRECTORY / "windows/setup.nsi").read_text("utf-8").splitlines()
    entries = [line for line in lines if re.search(r"CreateShortcut|--ask|MUI_FINISHPAGE_RUN ", line)]
    assert [re.search(r"\w+\.exe", entry)[0] for entry in entries] == ["pythonw.exe"] * 3


@windows_only
def test_pythonw_has_gui_subsystem():
    image = Path(sys.executable).with_name("pythonw.exe").read_bytes()
    (header_offset,) = struct.unpack_from("<I", image, PE_HEADER_POINTER_OFFSET)
    assert struct.unpack_from("<H", image, header_offset + PE_SUBSYSTEM_OFFSET) == (IMAGE_SUBSYSTEM_WINDOWS_GUI,)


@windows_only
@pytest.mark.parametrize("is_attached", [True, False])
def test_child_of_gui_process_inherits_hidden_console_only_when_attached(tmp_path, is_attached):
    interpreter = Path(sys.base_prefix, "python.exe")  # In a virtual environment, sys.executable is only a launcher.
    argv = [Path(sys.executable).with_name("pythonw.exe"), "-c", PARENT_SCRIPT, str(is_attached), interpreter]
    subprocess.run(argv, check=True, creationflags=subprocess.DETACHED_PROCESS)
    assert (tmp_path / "result.txt").read_text("ascii").strip() == str(is_attached)
