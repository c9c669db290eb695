"""Use every part of the installation once, with no network. The diagnostics run this in an empty directory.

It prints `[part, error]` as JSON. Each part is first reported as crashed, which holds unless a later line replaces it.
"""

import json
import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import desktop_agent
from desktop_agent.config import bundle, get_resource_path
from desktop_agent.core.job_object import NO_CONSOLE_WINDOW
from desktop_agent.core.messages import Call
from desktop_agent.models.ollama.server import find_executable

_EXTRAS = ("modal", "daytona", "novita_sandbox", "black", "autopep8", "pylint")
# Libraries with native code or data files that the app loads only on first use.
_DEFERRED_LIBRARIES = ("dateparser", "formualizer", "huggingface_hub", "olefile", "pypdf", "sqlglot", "tokenizers")
# Guest modules change the process that imports them. Platform modules import only on their own system.
_NOT_IMPORTABLE = ("__main__", ".guest.", ".platforms.")
_SNIPPET = """
import docx, numpy, openpyxl, pptx, pypdfium2, python_calamine, reportlab.platypus, sqlite3, xlsxwriter, zoneinfo
import matplotlib.pyplot as plt
from PIL import Image
zoneinfo.ZoneInfo("Europe/Paris")
plt.plot(numpy.linalg.inv(numpy.eye(2)))
plt.savefig("chart.pdf")
plt.savefig("chart.png")
Image.open("chart.png").convert("RGB").save("chart.jpg")
"""


def _require(condition: object, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


def _check_modules() -> None:
    for module in pkgutil.walk_packages(desktop_agent.__path__, "desktop_agent."):
        if not any(part in module.name for part in _NOT_IMPORTABLE):
            import_module(module.name)
    for name in _DEFERRED_LIBRARIES:
        import_module(name)


def _check_window() -> None:
    from PySide6.QtCore import QLibraryInfo, QPluginLoader
    from PySide6.QtGui import QImageReader
    from PySide6.QtWidgets import QApplication

    app = QApplication([])
    _require(not QImageReader(str(get_resource_path("icon.svg"))).read().isNull(), "icons cannot be drawn")
    _require(b"jpeg" in QImageReader.supportedImageFormats(), "photos cannot be shown")
    plugin_name = {"win32": "qwindows", "darwin": "qcocoa"}.get(sys.platform, "qxcb")
    plugin = QPluginLoader(f"{QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath)}/platforms/{plugin_name}")
    _require(plugin.load(), plugin.errorString())
    app.shutdown()


def _run_tool_calls(*calls: Call) -> list[str]:
    """Return the results of `calls`, run as one task in a new directory."""
    workspace = Path("workspace")
    workspace.mkdir(exist_ok=True)
    os.environ["DESKTOP_AGENT_HOME"] = os.path.abspath("data")  # The task must not appear among the user's chats.
    model = desktop_agent.ScriptedModel(*calls, "Done.")
    with desktop_agent.Agent(model=model, workspace=workspace, confirm=False) as agent:
        results = [event for event in agent.stream("Test") if isinstance(event, desktop_agent.ToolResultEvent)]
    _require(len(results) == len(calls), "the task did not finish")
    for result in results:
        _require(result.ok, result.content)
    return [result.content for result in results]


def _check_documents() -> None:
    word = "Grüße"
    contents = {"test.xlsx": [["Word"], [word]], "test.docx": word, "test.pptx": word, "test.pdf": word}
    script = "\n".join(f"write({name!r}, {content!r})" for name, content in contents.items())
    reads = [desktop_agent.call("read_file", path=name) for name in contents]
    _, *texts = _run_tool_calls(desktop_agent.call("run_script", code=script), *reads)
    for name, text in zip(contents, texts, strict=True):
        _require(word in text, f"{name} is misread")


def _check_ocr() -> None:
    from PIL import Image, ImageDraw

    from desktop_agent.documents.readers import registry
    from desktop_agent.documents.worker import isolated

    image = Image.new("L", (600, 200), "white")
    ImageDraw.Draw(image).text((40, 60), "Invoice 4821", font_size=56)
    image.save("scan.png")
    _require("4821" in isolated(registry.read_text)(os.path.abspath("scan.png"), ".png"), "a scan is misread")


def _check_scripts() -> None:
    _require(
        _run_tool_calls(desktop_agent.call("run_script", code="print(6 * 7)"))[0].strip() == "42", "a wrong result"
    )


def _check_python() -> None:
    result = desktop_agent.execute_code(_SNIPPET, timeout=120)
    _require(result["success"], result["stderr"].strip().rpartition("\n")[2])


def _check_cloud_models() -> None:
    from desktop_agent.models.cloud import litellm_thread

    messages = [{"role": "user", "content": "Hello"}]
    reply = litellm_thread.load().completion("openai/test", messages, mock_response="Hi")
    _require(reply.choices[0].message.content == "Hi", "a wrong reply")


def _check_keyrings() -> None:
    libraries = {"win32": "win32ctypes.pywin32.win32cred", "darwin": "keyring.backends.macOS.api"}
    import_module(libraries.get(sys.platform, "secretstorage"))
    _require([entry.load() for entry in entry_points(group="keyring.backends")], "none is listed")


def _check_connections() -> None:
    """Import the clients for Docker, E2B, MCP, web search, package installation and the desktop."""
    for name in ("docker", "e2b", "mcp", "ollama", "pip", "plyer", "pyperclip", "send2trash"):
        import_module(name)
    _require(import_module("ddgs.engines").ENGINES["text"], "no search engine is listed")


def _check_extras() -> None:
    for name in _EXTRAS:
        import_module(name)


def _find_bundled_ollama() -> str | None:
    return find_executable(Path(sys.prefix, "ollama")) or bundle.find_program("ollama")


def _check_ollama() -> None:
    subprocess.run(
        [str(_find_bundled_ollama()), "--help"], capture_output=True, check=True, creationflags=NO_CONSOLE_WINDOW
    )


def main() -> None:
    checks = {
        "the app": _check_modules,
        "the window": _check_window,
        "Python with its libraries": _check_python,
        "documents": _check_documents,
        "scans": _check_ocr,
        "scripts": _check_scripts,
        "cloud models": _check_cloud_models,
        "keyring support": _check_keyrings,
        "connections": _check_connections,
    }
    if bundle.get_bundle_directory():
        checks["extras"] = _check_extras
        if _find_bundled_ollama():
            checks["the built-in Ollama"] = _check_ollama
    for name, check in checks.items():
        print(json.dumps([name, "it crashed"]), flush=True)
        try:
            check()
            print(json.dumps([name, ""]), flush=True)
        except Exception as error:
            print(json.dumps([name, f"{type(error).__name__}: {error}"[:300]]), flush=True)


if __name__ == "__main__":
    main()
