import asyncio
import json
import logging
import sys
from pathlib import Path

import pytest

from desktop_agent import Config, cli, config
from desktop_agent.api import diagnostics
from tests.conftest import REAL_DOCKER, unavailable


def run_check(name, **options):
    return asyncio.run(diagnostics.check(name, Config(**options)))


@pytest.fixture
def run_cli(capsys):
    def run(*args):
        before = logging.root.handlers[:]
        logging.root.handlers.clear()
        try:
            return cli.main(list(args)), *capsys.readouterr()
        finally:
            for handler in logging.root.handlers:
                handler.close()
            logging.root.handlers[:] = before

    return run


def test_doctor_healthy_system_passes(run_cli, ollama):
    status, out, _ = run_cli("--doctor", "data", "ollama", "model", "--json")
    assert status == 0 and [json.loads(line)["state"] for line in out.splitlines()] == ["ok"] * 3
    assert "Ollama 0.32.15 answers" in out and "big:8b is installed" in out


def test_doctor_ollama_and_model_faults_have_remedies(ollama):
    assert "Add a model" in run_check("model", model="absent:1b").remedy
    ollama.add("words:1b", "1B", capabilities=["embedding"])
    assert run_check("model", model="words:1b") == diagnostics.DiagnosticResult(
        "problem", "words:1b cannot chat.", "Choose another model."
    )
    ollama.add("huge:999b", "999B", size=1e13)
    assert run_check("model", model="huge:999b").state == "note"
    ollama.models.clear()
    assert run_check("model").detail == "No model is installed."
    ollama.version = "0.3.0"
    assert "Update it" in run_check("ollama").detail


def test_doctor_cloud_model_requires_key_and_not_ollama(monkeypatch):
    assert (run_check("ollama").state, run_check("ollama", model="gpt-4o").state) == ("problem", "note")
    assert "OPENAI_API_KEY" in run_check("model", model="gpt-4o").detail
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    assert run_check("model", model="gpt-4o").state == "ok"


def test_doctor_sandbox_check_starts_sandbox(monkeypatch):
    assert "bubblewrap" in run_check("sandbox").detail
    monkeypatch.setenv("DESKTOP_AGENT_SANDBOX", "none")
    assert run_check("sandbox").state == "note" and "Install bubblewrap" in run_check("sandbox").detail


def test_doctor_missing_keyring_is_problem_only_with_saved_key():
    assert run_check("keyring").state == "note" and "GNOME Keyring" in run_check("keyring").detail
    config.save_settings(saved_keys=["OPENAI_API_KEY"])
    assert run_check("keyring").state == "problem"


def test_doctor_missing_docker_is_problem_only_when_selected():
    assert (run_check("docker").state, run_check("docker", tools_run_on="docker").state) == ("note", "problem")


def test_doctor_running_docker_passes(monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", REAL_DOCKER or unavailable("set DOCKER_HOST as scripts/local-docker prints it"))
    assert run_check("docker").state == "ok"


def test_doctor_corrupt_settings_still_reports(run_cli):
    config.get_settings_path().write_text("{")
    status, out, _ = run_cli("--doctor", "data", "model")
    assert status == 1 and "Correct it or delete it" in out and f"desktop-agent {diagnostics.get_version()}" in out
    assert "The checks are: data," in run_cli("--doctor", "teeth")[2]


def test_doctor_bundle_check_names_only_broken_parts(tmp_path, monkeypatch):
    for name, code in {"litellm": "raise ImportError('torn')", "docker": "import os; os._exit(9)"}.items():
        (tmp_path / f"{name}.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = run_check("bundle")
    expected_failures = "cloud models (ImportError: torn); connections (it crashed)"
    assert (result.state, result.detail) == ("problem", f"These parts do not work: {expected_failures}.")


def test_doctor_report_includes_logged_error_without_private_data(run_cli, home, monkeypatch):
    def fail(*_):
        raise KeyError("Divorce\nletter.docx")

    monkeypatch.setitem(cli.commands.ACTIONS, "history", fail)
    status, _, err = run_cli("--history")
    assert status == 1 and "--doctor" in err and "Traceback" not in err
    assert "Divorce" in (home / "logs/app.log").read_text()

    config.save_settings(last_workspace="/Divorce", model="tiny-hunter2hunter2")
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    monkeypatch.setenv("HOME", str(home.parent))
    monkeypatch.setenv("OLLAMA_HOST", "ftp://ann:swordfish@127.0.0.1:9/?key=opensesame")
    for flags in ([], ["--json"]):
        out = run_cli("--doctor", "data", "ollama", *flags)[1]
        assert "~/data" in out and "127.0.0.1:9" in out
        assert not [word for word in ("Divorce", "hunter2", "swordfish", "opensesame", str(home.parent)) if word in out]
    assert "Logged error: KeyError\n  desktop_agent/cli/__init__.py:" in run_cli("--doctor", "data")[1]


def test_menu_entry_quotes_special_characters_and_is_fully_removed(run_cli, monkeypatch):
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setattr(sys, "executable", '/my apps/100% "$HOME"/python')
    assert run_cli("--add-menu-entry")[0] == 0
    entry = Path.home() / ".local/share/applications/desktop-agent.desktop"
    assert r'Exec="/my apps/100%% \\"\\$HOME\\"/python" "-P" "-m" "desktop_agent"' in entry.read_text().splitlines()
    assert "removed" in run_cli("--remove-menu-entry")[1]
    assert not [path for path in Path.home().rglob("*") if path.is_file()]
