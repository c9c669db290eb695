import asyncio
import hashlib
import json
import random
import shutil
import subprocess
import sys
import zipfile

import pytest

from desktop_agent import SetupError
from desktop_agent.models.ollama import archive, setup
from tests.support.fake_ollama import FakeOllama

TEMPLATE = "{{ .Tools }} ünï {{ .Prompt }}"


class OllamaWithStore(FakeOllama):
    """It has one model on disk, laid out as Ollama does."""

    def __init__(self, store, weights):
        super().__init__()
        (store / "blobs").mkdir(parents=True)

        def layer(kind, data):
            digest = hashlib.sha256(data).hexdigest()
            (store / "blobs" / f"sha256-{digest}").write_bytes(data)
            return {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digest}"}

        parts = {"model": weights, "projector": b"eyes", "template": TEMPLATE.encode(), "params": b'{"stop": ["<e>"]}'}
        self.layers = {kind: layer(kind, data) for kind, data in (parts | {"license": b"Be kind."}).items()}
        settings = layer("config", b'{"renderer": "qwen", "remote_host": "https://example.com"}')
        manifest = store / "manifests/registry.ollama.ai/library/small/3b"
        manifest.parent.mkdir(parents=True)
        manifest.write_text(json.dumps({"config": settings, "layers": list(self.layers.values())}))
        files = [store / "blobs" / self.layers[kind]["digest"].replace(":", "-") for kind in ("model", "projector")]
        self.add("small:3b", "3B", modelfile="".join(f"FROM {file}\n" for file in files), template=TEMPLATE)

    def created(self):
        return [body for path, body, _ in self.requests if path == "/api/create"]


@pytest.fixture
def stored_model_server(tmp_path, monkeypatch):
    with OllamaWithStore(tmp_path / "store", random.Random(1).randbytes(20_000)) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.host)
        yield server


@pytest.fixture
async def saved(stored_model_server, directory):
    return await archive.export_model("ollama/small:3b", directory, None, lambda _: None)


async def add(path):
    return await setup.set_up(str(path), None, lambda _: None)


async def test_import_restores_template_and_omits_remote_host(stored_model_server, saved, directory):
    assert list(directory.iterdir()) == [directory / "small-3b.ollama"]
    del stored_model_server.models["small:3b"]
    assert await add(saved) == "small:3b"
    weights = {"model-1.gguf": stored_model_server.layers["model"]["digest"]}
    assert stored_model_server.created() == [
        {
            "model": "small:3b",
            "files": weights | {"projector-2.gguf": stored_model_server.layers["projector"]["digest"]},
            "template": TEMPLATE,
            "parameters": {"stop": ["<e>"]},
            "license": ["Be kind."],
            "renderer": "qwen",
            "stream": False,
        }
    ]


async def test_import_and_export_never_overwrite(stored_model_server, saved):
    assert await add(saved) == "small:3b" and not stored_model_server.created()
    stored_model_server.add("small:3b", "3B", modelfile="FROM another")
    assert await add(saved) == "small:3b-2"
    before = saved.read_bytes()
    with pytest.raises(SetupError, match="exists already"):
        await archive.export_model("small:3b", saved, None, lambda _: None)
    assert saved.read_bytes() == before


async def test_truncated_or_corrupt_archive_is_rejected(stored_model_server, saved):
    del stored_model_server.models["small:3b"]
    original, generator = saved.read_bytes(), random.Random(2)
    flip = original.index(TEMPLATE.encode())
    for data in [
        *(original[: generator.randrange(len(original))] for _ in range(10)),
        original[:flip] + b"?" + original[flip + 1 :],
    ]:
        saved.write_bytes(data)
        with pytest.raises(SetupError, match="is damaged"):
            await add(saved)
    assert not stored_model_server.created()


@pytest.mark.parametrize("name", ["../up:1", "big:120b-cloud", "", "a b:c"])
async def test_archive_with_invalid_model_name_is_rejected(stored_model_server, saved, name):
    with zipfile.ZipFile(saved) as good, zipfile.ZipFile(odd := saved.with_stem("odd"), "w") as copy:
        for member in good.namelist():
            copy.writestr(member, name if member == "name" else good.read(member))
    with pytest.raises(SetupError, match="not a saved model"):
        await add(odd)


async def test_failed_export_reports_cause_and_leaves_no_file(stored_model_server, directory, monkeypatch):
    for model, target, expected in [
        ("big:8b", directory, "not stored on this computer"),
        ("absent", directory, "not installed"),
        ("small:3b", directory / "no" / "such", "could not be written"),
    ]:
        with pytest.raises(SetupError, match=expected):
            await archive.export_model(model, target, None, lambda _: None)
    usage = shutil.disk_usage(directory)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=100))
    with pytest.raises(SetupError, match="needs 20 KB, and that disk has 100 bytes"):
        await archive.export_model("small:3b", directory, None, lambda _: None)
    assert not list(directory.iterdir())


async def test_cancelled_export_leaves_no_partial_file(stored_model_server, directory):
    saving = asyncio.create_task(archive.export_model("small:3b", directory, None, lambda _: None))
    asyncio.get_running_loop().call_soon(saving.cancel)
    with pytest.raises(asyncio.CancelledError):
        await saving
    assert not list(directory.iterdir())


def test_save_model_command_writes_archive(stored_model_server, directory):
    line = [sys.executable, "-m", "desktop_agent", "--save-model", directory]
    assert "--list-models" in subprocess.run(line, capture_output=True, text=True).stderr
    done = subprocess.run([*line, "--model", "small:3b"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"{directory / 'small-3b.ollama'}\n")
    assert zipfile.is_zipfile(directory / "small-3b.ollama")


@pytest.mark.parametrize("is_manifest_list", [False, True])
async def test_export_reads_manifests_v2(stored_model_server, tmp_path, directory, is_manifest_list):
    store = tmp_path / "store"
    old_path = store / "manifests/registry.ollama.ai/library/small/3b"
    manifest = old_path.read_bytes()
    old_path.unlink()
    digest = hashlib.sha256(manifest).hexdigest()
    (store / "blobs" / f"sha256-{digest}").write_bytes(manifest)
    entries = [
        {"digest": f"sha256:{'0' * 64}", "format": "safetensors"},
        {"digest": f"sha256:{digest}", "format": "gguf"},
    ]
    new_path = store / "manifests-v2/ollama.com/library/small/3b"
    new_path.parent.mkdir(parents=True)
    new_path.write_bytes(json.dumps({"manifests": entries}).encode() if is_manifest_list else manifest)
    with zipfile.ZipFile(await archive.export_model("small:3b", directory, None, print)) as exported:
        assert exported.read("manifest.json") == manifest
