"""Installing Ollama from a loopback server with the assets and sha256sum.txt that its release workflow produces."""

import errno
import hashlib
import io
import random
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from desktop_agent import SetupError
from desktop_agent.models import urls
from desktop_agent.models.ollama import hardware, install, release, server, setup
from tests.support.fake_ollama import LoopbackServer

VERSION = server.format_version(release.VERSION)
LINUX_ASSET = "ollama-linux-amd64.tar.zst"
PROGRAM = """#!{python}
import http.server, os, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def respond(self, status, body):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(status); self.end_headers(); self.wfile.write(body)
    def do_GET(self):
        self.respond(200, b'{{"version": "{version}"}}')
    def do_POST(self):
        self.respond(200 if self.path == "/api/pull" else 404, b'{{"status": "success"}}')
if sys.argv[1] == "serve":
    http.server.HTTPServer(("127.0.0.1", int(os.environ["OLLAMA_HOST"].rpartition(":")[2])), Handler).serve_forever()
"""


def make_program(version):
    return PROGRAM.format(python=sys.executable, version=version).encode()


def make_tar(files, compression="zst"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            member.mode = 0o755
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


class ReleaseServer(LoopbackServer):
    def __init__(self):
        super().__init__()
        libraries = {"lib/ollama/llama-server": b"", "lib/ollama/vulkan/libggml-vulkan.so": b""}
        cuda = {"lib/ollama/cuda_v13/libggml-cuda.so": random.Random(1).randbytes(1_500_000)}
        self.assets = {
            LINUX_ASSET: make_tar({"bin/ollama": make_program(VERSION)} | cuda | libraries),
            "ollama-linux-amd64-rocm.tar.zst": make_tar({"lib/ollama/rocm_v7_2/libggml-hip.so": b""}),
        }
        self.transform = lambda data: data

    def handle_api_request(self, path, body, headers):
        name = path.removeprefix(f"/v{VERSION}/")
        if name == "sha256sum.txt":
            lines = (f"{hashlib.sha256(data).hexdigest()}  ./{asset}\n" for asset, data in self.assets.items())
            return 200, ["".join(lines).encode()]
        start = int(headers.get("Range", "bytes=0-")[6:-1])
        data = self.assets[name][start:]
        return 206 if start else 200, [self.transform(data)], ("Content-Length", str(len(data)))


@pytest.fixture
def releases(monkeypatch):
    monkeypatch.delenv("OLLAMA_HOST")
    monkeypatch.setattr(urls, "DEFAULT_URL", "http://127.0.0.1:9")
    monkeypatch.setattr(server, "SEARCH_DIRECTORIES", [])
    monkeypatch.setattr(release.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(hardware, "detect_gpu_vendors", frozenset)
    with ReleaseServer() as release_server:
        monkeypatch.setattr(release, "RELEASES_URL", f"http://{release_server.host}")
        yield release_server
    server.stop_server()


@pytest.fixture
def old_engine(home):
    path = home / "runtime/bin/ollama"
    path.parent.mkdir(parents=True)
    path.write_bytes(make_program("0.24.0"))
    path.chmod(0o755)
    return path


@pytest.fixture
def conda_requests(monkeypatch):
    async def record(alternatives, on_progress):
        requests.extend(spec for specs in alternatives for spec in specs if spec.startswith("ollama"))

    requests = []
    monkeypatch.setattr(install, "_install_conda_packages", record)
    return requests


def get_version_after_restart():
    server.stop_server()
    return server.find_server(None).version


@pytest.mark.parametrize(
    ("system", "machine", "gpus", "expected"),
    [
        ("win32", "AMD64", {"nvidia"}, ["ollama-windows-amd64.zip"]),
        ("win32", "AMD64", {"amd"}, ["ollama-windows-amd64.zip", "ollama-windows-amd64-rocm.zip"]),
        ("win32", "ARM64", set(), ["ollama-windows-arm64.zip"]),
        ("linux", "aarch64", {"amd"}, ["ollama-linux-arm64.tar.zst"]),
        ("darwin", "arm64", set(), ["ollama-darwin.tgz"]),
    ],
)
def test_asset_names_follow_release_workflow(system, machine, gpus, expected):
    assert release.list_assets(system, machine, frozenset(gpus)) == expected


@pytest.mark.parametrize(
    ("gpus", "backends"), [((), {"vulkan"}), (["nvidia"], {"vulkan", "cuda_v13"}), (["amd"], {"vulkan", "rocm_v7_2"})]
)
def test_only_usable_gpu_backends_are_unpacked(releases, tmp_path, gpus, backends):
    release.download_release(tmp_path / "engine", tmp_path / "cache", print, gpus=frozenset(gpus))
    assert {path.name for path in tmp_path.glob("engine/lib/ollama/*/")} == backends


def test_windows_archive_is_unpacked_without_cuda(releases, tmp_path, monkeypatch):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in ("ollama.exe", "lib/ollama/llama-server.exe", "lib/ollama/cuda_v12/ggml-cuda.dll"):
            archive.writestr(name, b"MZ")
    releases.assets["ollama-windows-amd64.zip"] = buffer.getvalue()
    monkeypatch.setattr(release, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(release, "_check_executable", lambda directory: None)
    release.download_release(tmp_path / "engine", tmp_path / "cache", print, gpus=frozenset())
    assert {path.name for path in tmp_path.glob("engine/**/*.*")} == {"ollama.exe", "llama-server.exe"}


async def test_install_uses_release_and_removes_archives(releases, conda_requests, home):
    await install.install_ollama(print)
    assert server.find_server(None).version == release.VERSION
    assert conda_requests == []
    assert list((home / "downloads").iterdir()) == []


@pytest.mark.parametrize("assets", [{}, {LINUX_ASSET: make_tar({"bin/ollama": b"#!/bin/false"})}])
async def test_unusable_release_falls_back_to_conda_forge(releases, conda_requests, assets):
    releases.assets = assets
    await install.install_ollama(print)
    assert conda_requests == ["ollama >=0.24 cpu*"]
    assert server.list_release_directories() == []


async def test_outdated_private_copy_is_updated_only_with_consent(releases, old_engine):
    with pytest.raises(setup.OutdatedServerError) as error:
        await setup.set_up("qwen3.5:4b", None, print, allow_update=False)
    assert error.value.can_update
    assert releases.requests == []
    assert await setup.set_up("qwen3.5:4b", None, print) == "qwen3.5:4b"
    assert server.find_server(None).version == release.VERSION


async def test_cut_download_keeps_engine_and_resumes(releases, old_engine):
    releases.transform = lambda data: data[:1_200_000]
    with pytest.raises(SetupError, match="will resume"):
        await install.update_ollama(print)
    assert get_version_after_restart() == (0, 24, 0)
    releases.transform = lambda data: data
    await install.update_ollama(print)
    assert releases.requests[-1][2]["Range"] == f"bytes={1 << 20}-"
    assert server.find_server(None).version == release.VERSION


async def test_wrong_checksum_keeps_engine_and_discards_data(releases, old_engine):
    releases.transform = lambda data: data[::-1]
    with pytest.raises(SetupError, match="checksum is wrong"):
        await install.update_ollama(print)
    assert get_version_after_restart() == (0, 24, 0)
    releases.transform = lambda data: data
    await install.update_ollama(print)
    assert server.find_server(None).version == release.VERSION


async def test_insufficient_space_is_reported_before_download(releases, old_engine, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(SetupError, match="needs 2 MB of disk space"):
        await install.update_ollama(print)


async def test_disk_full_during_download_keeps_engine(releases, old_engine, home):
    partial_path = home / "downloads/ollama" / VERSION / f"{LINUX_ASSET}.part"
    partial_path.parent.mkdir(parents=True)
    partial_path.symlink_to("/dev/full")
    with pytest.raises(SetupError, match="Free some disk space"):
        await install.update_ollama(print)
    assert get_version_after_restart() == (0, 24, 0)


async def test_disk_full_during_unpacking_keeps_engine_and_archive(releases, old_engine, home, monkeypatch):
    def fail_on_libraries(self, member, target):
        if "lib/" in member.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        Path(target).touch()

    with monkeypatch.context() as patch:
        patch.setattr(tarfile.TarFile, "makefile", fail_on_libraries)
        with pytest.raises(SetupError, match="Free some disk space"):
            await install.update_ollama(print)
    assert get_version_after_restart() == (0, 24, 0)
    assert list(home.glob("runtime/*ollama-*")) == []
    await install.update_ollama(print)
    assert sum(path.endswith(LINUX_ASSET) for path, *_ in releases.requests) == 1


def test_private_server_limits_prompt_cache_to_an_eighth_of_memory(releases, old_engine, monkeypatch):
    monkeypatch.setattr(hardware, "get_total_memory", lambda: 8 << 30)
    server.find_server(None)
    (process,) = [
        child for child in psutil.Process().children(recursive=True) if child.cmdline()[1:2] == [str(old_engine)]
    ]
    assert process.environ()["LLAMA_ARG_CACHE_RAM"] == "1024"
