import asyncio
import hashlib
import json
import re
import subprocess
import sys
import threading
import time

import psutil
import pytest

from desktop_agent import SetupError
from desktop_agent.models import urls
from desktop_agent.models.ollama import server, setup
from tests.support.fake_ollama import LoopbackServer

WEIGHTS = bytes(range(256)) * 10_000
FALLBACK_REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FAKE_PROGRAM = f"""#!{sys.executable}
import http.server, os
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(b'{{"version": "0.24.0"}}')
open(os.environ["PID_FILE"], "w").write(str(os.getpid()))
http.server.HTTPServer(("127.0.0.1", int(os.environ["OLLAMA_HOST"].rpartition(":")[2])), Handler).serve_forever()
"""


class Hub(LoopbackServer):
    """Serves the tree listing and the files of the Hugging Face repositories in `repositories`."""

    def __init__(self):
        super().__init__()
        self.data = WEIGHTS
        self.repositories = {"a/b": ["model.safetensors"], FALLBACK_REPOSITORY: ["model.safetensors"]}

    @property
    def downloaded_paths(self):
        return [path for path, *_ in self.requests if "/resolve/" in path]

    def handle_api_request(self, path, body, headers):
        if match := re.match(r"/api/models/(.+)/tree/main", path):
            if match[1] not in self.repositories:
                return 401, [{"error": "Invalid username or password."}]
            lfs = {"oid": hashlib.sha256(WEIGHTS).hexdigest(), "size": len(WEIGHTS), "pointerSize": 130}
            entry = {"type": "file", "oid": "0", "size": len(WEIGHTS), "lfs": lfs}
            return 200, [json.dumps([entry | {"path": name} for name in self.repositories[match[1]]]).encode()]
        start = int(headers.get("Range", "bytes=0-")[6:-1])
        return 206 if start else 200, [self.data[start:]]


@pytest.fixture
def hub(monkeypatch):
    with Hub() as hub_server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://{hub_server.host}")
        yield hub_server


def test_configured_server_is_not_started():
    with pytest.raises(SetupError, match="does not answer at") as error:
        server.find_server("127.0.0.1:9")
    assert error.value.missing is None


def test_missing_executable_error_offers_setup(monkeypatch):
    monkeypatch.setattr(urls, "DEFAULT_URL", "http://127.0.0.1:9")
    monkeypatch.setattr(server, "SEARCH_DIRECTORIES", [])
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.delenv("OLLAMA_HOST")
    with pytest.raises(SetupError, match="--setup") as error:
        server.find_server(None)
    assert error.value.missing == "ollama"


def test_managed_server_exits_when_app_is_killed(tmp_path, monkeypatch):
    (tmp_path / "ollama").write_text(FAKE_PROGRAM)
    (tmp_path / "ollama").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PID_FILE", str(tmp_path / "pid"))
    monkeypatch.delenv("OLLAMA_HOST")
    code = (
        "import os; from desktop_agent.models import urls; urls.DEFAULT_URL = 'http://127.0.0.1:9'\n"
        "from desktop_agent.models.ollama import server\n"
        "print(server.find_server(None).version, flush=True); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "(0, 24, 0)\n"
    deadline = time.monotonic() + 10
    while psutil.pid_exists(int((tmp_path / "pid").read_text())):
        assert time.monotonic() < deadline
        time.sleep(0.05)


async def test_pull_progress_is_summed_by_layer_and_no_key_is_sent(ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "secret")
    layer = {"status": "pulling", "digest": "a", "total": 10}
    ollama.pulls = [
        [
            {"status": "manifest"},
            layer,
            layer | {"completed": 10},
            layer | {"digest": "b", "completed": 4},
            {"status": "success"},
        ]
    ]
    seen = []
    assert await setup.set_up("new:1b", ollama.host, seen.append) == "new:1b"
    assert (seen[-1].done, seen[-1].total) == (14, 20) and "secret" not in str(ollama.requests)


async def test_unknown_model_name_raises_setup_error(ollama):
    ollama.pulls = [[{"error": "pull model manifest: file does not exist"}]]
    with pytest.raises(SetupError, match="no model called nope"):
        await setup.set_up("nope", ollama.host, print)


async def test_unreachable_library_falls_back_to_hugging_face(ollama, hub, home):
    ollama.models.clear()
    ollama.pulls = [[{"error": "pull model manifest: dial tcp: no such host"}]]
    assert await setup.set_up(None, ollama.host, print) == "smollm2-1.7b-instruct:latest"
    assert list((home / "downloads").iterdir()) == []


async def test_cut_download_resumes(ollama, hub):
    hub.data = WEIGHTS[:1_500_000]
    with pytest.raises(SetupError, match="will resume"):
        await setup.add_model("hf.co/a/b", ollama.host, print)
    hub.data = WEIGHTS
    assert await setup.add_model("hf.co/a/b", ollama.host, print) == "b:latest"
    assert hub.requests[-1][2]["Range"] == "bytes=1500000-"


async def test_cancelled_download_keeps_partial_file(ollama, hub, home):
    def stream_slowly():
        yield WEIGHTS[:1_500_000]
        cancelled.wait(10)
        yield WEIGHTS[1_500_000:]

    def cancel(progress):
        task.cancel()
        asyncio.get_running_loop().call_later(0.1, cancelled.set)

    cancelled = threading.Event()
    answer = hub.handle_api_request
    hub.handle_api_request = lambda path, *rest: (200, stream_slowly()) if "/resolve/" in path else answer(path, *rest)
    task = asyncio.create_task(setup.add_model("hf.co/a/b", ollama.host, cancel))
    await asyncio.wait([task])
    assert task.cancelled()
    assert 0 < (home / "downloads/a--b/model.safetensors.part").stat().st_size < len(WEIGHTS)


def get_create_request(ollama):
    (request,) = [body for path, body, _ in ollama.requests if path == "/api/create"]
    return request


async def test_safetensors_import_is_quantized_to_4_bits(ollama, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "secret")
    await setup.add_model("hf.co/a/b", ollama.host, print)
    assert get_create_request(ollama)["quantize"] == "q4_K_M"
    assert "secret" not in str(hub.requests)


@pytest.mark.parametrize("version", ["0.24.0", "0.40.18"])
async def test_gguf_repository_of_same_owner_is_preferred(ollama, hub, version):
    ollama.version = version
    hub.repositories["a/b-GGUF"] = ["b-f16.gguf", "b-Q8_0.gguf", "b-mmproj-Q4_K_M.gguf", "b-Q4_K_M.gguf", "b-Q2_K.gguf"]
    assert await setup.add_model("hf.co/a/b", ollama.host, print) == "b:latest"
    assert hub.downloaded_paths == ["/a/b-GGUF/resolve/main/b-Q4_K_M.gguf"]
    assert "quantize" not in get_create_request(ollama)


async def test_safetensors_on_current_server_are_refused_before_download(ollama, hub):
    ollama.version = "0.40.18"
    with pytest.raises(SetupError, match="GGUF"):
        await setup.add_model("hf.co/a/b", ollama.host, print)
    assert hub.downloaded_paths == []


async def test_unknown_repository_raises_setup_error(ollama, hub):
    with pytest.raises(SetupError, match="no open model called a/absent"):
        await setup.add_model("hf.co/a/absent", ollama.host, print)


async def test_suggestion_on_old_server_is_refused_before_pull(ollama):
    ollama.version = "0.24.0"
    with pytest.raises(setup.OutdatedServerError, match=r"newer Ollama than 0\.24\.0\. Update Ollama from ollama"):
        await setup.set_up("qwen3.5:4b", ollama.host, print)
    assert all(path != "/api/pull" for path, *_ in ollama.requests)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("pull model manifest: 412: \nThe model requires a newer version of Ollama.", "needs a newer Ollama"),
        ("max retries exceeded: write /blobs/partial: no space left on device", "disk is full"),
        ("pull model manifest: dial tcp 10.0.0.1:412: i/o timeout", "cannot be reached"),
    ],
)
async def test_pull_error_names_its_cause(ollama, error, expected):
    ollama.pulls = [[{"error": error}]]
    with pytest.raises(SetupError, match=expected):
        await setup.set_up("new:1b", ollama.host, print)


async def test_default_setup_on_old_server_reports_why_it_falls_back(ollama, hub):
    ollama.version = "0.24.0"
    ollama.models.clear()
    reports = []
    assert await setup.set_up(None, ollama.host, reports.append) == "smollm2-1.7b-instruct:latest"
    assert "needs a newer Ollama" in reports[0].text


async def test_download_with_wrong_checksum_is_rejected(ollama, hub):
    hub.data = WEIGHTS[::-1]
    with pytest.raises(SetupError, match="damaged"):
        await setup.add_model("hf.co/a/b", ollama.host, print)


async def test_gguf_file_is_imported(ollama, tmp_path):
    (tmp_path / "My Model.gguf").write_bytes(b"GGUF")
    assert await setup.set_up(str(tmp_path / "My Model.gguf"), ollama.host, print) == "my-model:latest"
    with pytest.raises(SetupError, match="is not a model"):
        await setup.add_model(str(tmp_path / "user"), ollama.host, print)
