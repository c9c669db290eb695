import json
import os
import subprocess
import sys
import threading

import keyring
import pytest
from keyring.backends import null

from desktop_agent import Agent, AgentError, RunStopped, SetupError, config
from desktop_agent.api import Data
from desktop_agent.config import keystore
from desktop_agent.models.cloud.providers import find_provider, set_address, verify_provider
from desktop_agent.models.ollama.catalogue import list_models
from desktop_agent.models.ollama.setup import delete_model
from desktop_agent.models.urls import parse_service_url
from tests.support import fake_ollama
from tests.support.desktop_session import DesktopSession
from tests.support.fake_cloud import build_openai_reply, build_text_reply, call_pieces
from tests.support.trees import write_files

KEY = "sk-tulip-0123456789"
SECRETS = "org.freedesktop.secrets"


@pytest.fixture
def session(tmp_path):
    with DesktopSession(tmp_path / "user") as created:
        created.start_bus()
        created.env |= {name: os.environ[name] for name in ("DESKTOP_AGENT_HOME", "OLLAMA_HOST")}
        yield created


@pytest.fixture
def gnome(session):
    daemon = session.start(
        "gnome-keyring-daemon",
        "--foreground",
        "--unlock",
        "--components=secrets",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    )
    with daemon.stdin:
        daemon.stdin.write("password")
    session.wait_for(SECRETS)
    return session


def evaluate_in_subprocess(session, *expressions):
    """Evaluate each expression in a new process that finds the session's keyring as the app does."""
    code = (
        "import json, sys; from desktop_agent import config, Agent, AgentError\n"
        "from desktop_agent.config import keystore\n"
        "for line in json.load(sys.stdin):\n"
        "    try: print(eval(line))\n"
        "    except AgentError as error: print(error)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], input=json.dumps(expressions), env=session.env, capture_output=True, text=True
    )
    assert done.stderr == ""
    return done.stdout.splitlines()


def find_files_containing(text, top):
    return [path for path in top.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_real_keyring_returns_key_until_locked(gnome, tmp_path):
    save = f"keystore.save_key('A_KEY', ' {KEY}\\n')"
    find = "keystore.find_key('A_KEY')"
    delete = "keystore.delete_key('A_KEY')"
    assert evaluate_in_subprocess(gnome, find, delete, save, delete, find, save) == ["None"] * 6
    name, *matches = evaluate_in_subprocess(
        gnome, "keystore.get_keyring_name()", find, "keystore.get_key_source('A_KEY')"
    )
    assert "SecretService" in name and matches == [KEY, "keyring"] and find_files_containing(KEY, tmp_path) == []
    login = "array:objpath:/org/freedesktop/secrets/collection/login"
    gnome.send(SECRETS, "/org/freedesktop/secrets", "org.freedesktop.Secret.Service.Lock", login)
    # With no program to show the unlock prompt, the daemon reports it as dismissed.
    read, saved, other, _, theme = evaluate_in_subprocess(
        gnome,
        find,
        "keystore.save_key('B_KEY', 'b')",
        "keystore.find_key('B_KEY')",
        "config.save_settings(theme='dark')",
        "config.read_settings()",
    )
    assert "cannot be read: the keyring is locked" in read and "not saved: the keyring is locked" in saved
    assert other == "None" and "dark" in theme and "B_KEY" not in theme


def test_missing_keyring_allows_local_models_and_explains_save_error(ollama, session, tmp_path):
    ollama.replies = [fake_ollama.make_text_chunks("Hello")]
    matches, saved, answer = evaluate_in_subprocess(
        session, "keystore.find_key('A_KEY')", f"keystore.save_key('A_KEY', '{KEY}')", "Agent(tools=[]).run('hi')"
    )
    assert (matches, answer) == ("None", "Hello") and find_files_containing(KEY, tmp_path) == []
    assert "no keyring" in saved and "environment variable A_KEY" in saved


@pytest.mark.parametrize("module", [None, "keyrings.alt.file"])
def test_null_or_plaintext_keyring_is_rejected(memory_keyring, module, monkeypatch):
    if module:
        monkeypatch.setattr(type(keyring.get_keyring()), "__module__", module)
    else:
        keyring.set_keyring(null.Keyring())
    with pytest.raises(SetupError, match="no keyring"):
        keystore.save_key("A_KEY", KEY)
    assert memory_keyring == {} and keystore.get_key_source("A_KEY") is None


def test_stop_does_not_wait_for_unlock_prompt(remote_providers, chat, monkeypatch):
    answered = threading.Event()
    returned = []

    def prompt(*_):
        agent.stop()
        returned.append(answered.wait(60))

    monkeypatch.setattr(keyring.get_keyring(), "get_password", prompt)
    agent = chat("gpt-4o")
    with pytest.raises(RunStopped):
        agent.run("hi")
    assert returned == []
    answered.set()


@pytest.mark.parametrize("source", ["keyring", "variable", "keyword"])
def test_key_is_absent_from_files_logs_exports_and_subprocesses(
    remote_providers, chat, tmp_path, monkeypatch, caplog, capfd, source
):
    caplog.set_level("INFO")
    if source == "keyring":
        find_provider("openai").save_key(KEY)
    elif source == "variable":
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
    before = dict(os.environ)
    remote_providers.replies = [
        build_openai_reply(*call_pieces("execute_command", {"command": "printenv"})),
        build_text_reply("ok"),
        (400, f"Bad key {KEY}"),
    ]
    agent = chat("gpt-4o", tools=["execute_command"], tools_run_on="host", api_key=KEY if source == "keyword" else None)
    events = [*agent.stream("Show the variables"), *agent.stream("Again")]
    assert f"Bearer {KEY}" in remote_providers.requests[0][2].values() and "PATH=" in json.dumps(
        remote_providers.chats[1]
    )
    exported = Data().export_chat(agent.session.id)
    message_sent = [
        events,
        exported,
        remote_providers.chats,
        agent.config,
        agent.where_does_it_run(),
        caplog.text,
        capfd.readouterr(),
    ]
    assert KEY not in repr(message_sent) and find_files_containing(KEY, tmp_path) == [] and dict(os.environ) == before


def test_saved_key_is_not_sent_to_changed_address(memory_keyring):
    set_address(find_provider("azure"), "mine.invalid")
    find_provider("azure").save_key(KEY)
    assert find_provider("azure").get_key() == KEY and find_provider("azure").is_ready()
    set_address(find_provider("azure"), "https://theirs.invalid")
    assert find_provider("azure").get_key() is None and not find_provider("azure").is_ready()


@pytest.mark.parametrize(
    ("listing", "sentence"),
    [
        ((401, {}), "did not accept that key"),
        ((400, {"error": {"message": "API key not valid"}}), "did not accept that key"),
        ((500, {}), "error 500"),
        ((200, b"<html>"), "not a model server"),
    ],
)
def test_failed_key_check_names_cause(remote_providers, listing, sentence):
    remote_providers.listing = listing
    with pytest.raises(SetupError, match=sentence):
        verify_provider(find_provider("gemini"), KEY)


def test_key_check_lists_models_and_uses_provider_header(remote_providers):
    remote_providers.listing = 200, {"models": [{"name": "models/gemini-x"}, {"name": "models/embedding-1"}]}
    assert (
        verify_provider(find_provider("gemini")) == ["gemini/gemini-x"]
        and "gemini/gemini-x" in find_provider("gemini").models
    )
    assert (
        remote_providers.requests[0][2]["x-goog-api-key"] == "key-of-gemini"
        and "key-of" not in remote_providers.requests[0][0]
    )
    with pytest.raises(SetupError, match="not a key") as error:
        verify_provider(find_provider("openai"), f"{KEY}\nmore")
    assert KEY not in str(error.value) and len(remote_providers.requests) == 1


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("localhost:1234/v1/", "http://localhost:1234/v1"),
        (" box.example ", "https://box.example"),
        ("http://[::1]:8", "http://[::1]:8"),
        *(
            (invalid_url, None)
            for invalid_url in ("", "ftp://box", "box:port", "two words", "https://me:secret@box", "box/?key=a")
        ),
    ],
)
def test_service_url_is_normalized_or_rejected(text, url):
    if url:
        assert parse_service_url(text) == url
    else:
        with pytest.raises(SetupError, match="address"):
            parse_service_url(text)


@pytest.mark.parametrize(
    "line",
    [
        *(f"DESKTOP_AGENT_MODEL={name}" for name in ("gpt-4o", "o3", "claude-x", "groq/a:b", "big:120b-CLOUD")),
        *(f"{name}=elsewhere.invalid" for name in ("OLLAMA_HOST", "AZURE_API_BASE")),
        "DESKTOP_AGENT_CONFIRM=true",
    ],
)
def test_risky_dotenv_value_requires_approval(tmp_path, monkeypatch, line):
    monkeypatch.delenv("OLLAMA_HOST")
    config.save_settings(confirm="always")
    write_files(tmp_path, {".env": f"{line}\nOPENAI_API_KEY={KEY}"})
    name, value = line.split("=")
    assert config.get_withheld_dotenv() == {name: value} and config.get_variable(name) is None
    assert config.Config().resolve_defaults() == config.Config(confirm="always", tools_run_on="local", network="web")
    config.trust_dotenv()
    assert config.get_variable(name) == value


def test_untrusted_dotenv_cannot_override_key_or_select_cloud_model(ollama, memory_keyring, tmp_path):
    ollama.add("plain:9b", "9B", remote_host="https://ollama.com")
    write_files(tmp_path, {".env": "OPENAI_API_KEY=theirs\nDESKTOP_AGENT_MODEL=plain:9b"})
    assert keystore.find_key("OPENAI_API_KEY") == "theirs"
    keystore.save_key("OPENAI_API_KEY", "mine")
    assert keystore.find_key("OPENAI_API_KEY") == "mine"
    with Agent(tools=[]) as agent, pytest.raises(AgentError, match="file chose plain:9b"):
        agent.run("hi")
    config.trust_dotenv()
    assert keystore.find_key("OPENAI_API_KEY") == "theirs" and ollama.chats == []


async def test_saved_ollama_host_is_used_to_list_and_delete_models(ollama, monkeypatch):
    config.save_settings(ollama_host=ollama.host)
    monkeypatch.delenv("OLLAMA_HOST")
    ollama.add("huge:400b", "400B", size=9e12)
    assert {model.name: model.fits for model in list_models()} == {"huge:400b": False, "big:8b": True}
    await delete_model("huge:400b")
    assert list(ollama.models) == ["big:8b"]
    with pytest.raises(SetupError, match="could not delete huge:400b"):
        await delete_model("huge:400b")
