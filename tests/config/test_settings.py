import json
import shutil
import subprocess
import sys

import pytest

from desktop_agent import Config, SetupError, config
from desktop_agent.cli import main
from tests.conftest import unavailable
from tests.support.trees import delete, read_texts, shell, write, write_files

ADD_SITES_PROGRAM = """
import sys
from desktop_agent import config
print(flush=True), sys.stdin.read()
for number in range(15):
    config.update_setting("allowed_sites", lambda sites: [*sites, f"{sys.argv[1]}{number}.example"])
"""


def test_concurrent_processes_lose_no_changes():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    start = [sys.executable, "-c", ADD_SITES_PROGRAM]
    with subprocess.Popen([*start, "a"], **pipes) as item, subprocess.Popen([*start, "b"], **pipes) as other:
        item.stdout.readline(), other.stdout.readline()
        item.stdin.close(), other.stdin.close()
    assert len(config.read_settings().allowed_sites) == 30


def test_save_writes_only_explicit_values():
    config.read_settings().allowed_sites.append("example.org")
    config.save_settings(tray=True, theme="dark", from_a_later_version=1)
    config.save_settings(theme=None)
    assert json.loads(config.get_settings_path().read_text()) == {"tray": True, "from_a_later_version": 1}
    assert config.read_settings() == config.Settings(tray=True)


@pytest.mark.parametrize(
    ("damaged", "kept"),
    [
        ('{"theme": "dark", "tray": "yes", "confirm": 0}', {"theme": "dark"}),
        ('{"offline": true, "theme": "da', {"offline": True}),
        ('{"offline": "yes"}', {"offline": True}),
        ('{"offline":  false, "theme": "da', {}),
    ],
)
def test_repair_keeps_valid_values_and_offline(home, damaged, kept):
    write_files(home, {"settings.json": damaged})
    with pytest.raises(SetupError, match="Correct it"):
        config.read_settings()
    assert (
        config.repair_settings().read_text() == damaged and json.loads(config.get_settings_path().read_text()) == kept
    )


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot remove the current directory")
def test_task_succeeds_after_current_directory_is_removed(create_agent, directory, tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    shutil.rmtree(tmp_path / "gone")
    create_agent(write("a.txt"), "Done.").run("go")
    assert read_texts(directory) == {"a.txt": "x"}


def test_undo_works_with_any_saved_place(create_agent, directory, monkeypatch):
    monkeypatch.setattr("desktop_agent.cli._configure_file_logging", lambda: None)
    write_files(directory, {"a.txt": "a"})
    create_agent(delete("a.txt"), "Done.").run("go")
    config.save_settings(tools_run_on="e2b")
    assert main(["--undo", "--workspace", str(directory)]) == 0 and read_texts(directory) == {"a.txt": "a"}


def test_undo_accepts_single_path_string(create_agent, directory):
    agent = create_agent([write("a.txt"), write("b.txt")], "Done.")
    agent.run("go")
    agent.undo("a.txt")
    assert read_texts(directory) == {"b.txt": "x"}


def test_reconfigure_keeps_place_unless_changed(create_agent):
    agent = create_agent(shell("echo kept > ~/note"), "ok", shell("cat ~/note"), "ok")
    if not agent.sandbox():
        unavailable("no sandbox can start here")
    explicit_config = Config(model=agent.model, confirm=False)
    place = agent.tool_place
    agent.run("go")
    config.save_settings(theme="dark", network="unrestricted")
    agent.reconfigure(explicit_config)
    agent.run("again")
    assert agent.model.last_result == "kept" and "no network" not in agent.tools["execute_command"].signature
    config.save_settings(tools_run_on="host", network=None)
    agent.reconfigure(explicit_config)
    assert agent.tool_place is not place and "no network" in agent.tools["execute_command"].signature
    with pytest.raises(ValueError, match="Unknown place"):
        agent.reconfigure(Config(tools_run_on="nowhere"))
    assert agent.config.tools_run_on == "host"
