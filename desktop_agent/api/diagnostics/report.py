"""The text of a bug report. It is built from selected fields, so it contains no chat, file name or key."""

import contextlib
import os
import platform
import re
from collections.abc import Mapping
from importlib import metadata

from desktop_agent.api.diagnostics.checks import DiagnosticResult
from desktop_agent.api.diagnostics.redaction import redact_text
from desktop_agent.config import bundle, get_data_directory, read_settings
from desktop_agent.core import formatting
from desktop_agent.core.errors import SetupError
from desktop_agent.models.ollama.catalogue import get_total_memory

_REPORTED_SETTINGS = ("model", "context_size", "confirm", "tools_run_on", "offline")
_FRAME = r'  File "(?P<file>.*)", line (?P<line>\d+), in (?P<function>\S+)\n(?:    .*\n)*'
_TRACEBACK = re.compile(
    rf"^Traceback \(most recent call last\):\n(?P<frames>(?:{_FRAME}|  \[.*\n)+)(?P<kind>[\w.]+)", re.MULTILINE
)


def get_version() -> str:
    return metadata.version("desktop-agent")


def report(findings: Mapping[str, DiagnosticResult]) -> str:
    """Blocking."""
    sections = [_format_result(name, result) for name, result in findings.items()]
    return redact_text("\n\n".join(filter(None, ["\n".join(sections), _describe_system(), _summarize_logged_errors()])))


def _format_result(name: str, result: DiagnosticResult) -> str:
    lines = [f"{result.state:8}{name:9}{result.detail}"]
    if result.remedy:
        lines.append(f"{'':17}{result.remedy}")
    return "\n".join(lines)


def _describe_system() -> str:
    system = platform.platform()
    with contextlib.suppress(OSError):
        system += f", {platform.freedesktop_os_release()['PRETTY_NAME']}"
    lines = [
        f"desktop-agent {get_version()} ({'packaged' if bundle.get_bundle_directory() else 'Python package'})",
        f"Python {platform.python_version()} on {system}",
        f"{os.cpu_count()} cores, {formatting.format_size(get_total_memory())} of memory",
    ]
    with contextlib.suppress(SetupError):  # the "data" check reports this
        settings = read_settings()
        values = [f"{key}={value}" for key in _REPORTED_SETTINGS if (value := getattr(settings, key)) is not None]
        lines.append(f"Settings: {', '.join(values)}")
    return "\n".join(lines)


def _summarize_logged_errors() -> str:
    """Exception types and code locations. Messages are omitted, as they may quote a document."""
    try:
        text = (get_data_directory() / "logs" / "app.log").read_text("utf-8", "replace")
    except OSError, SetupError:
        return ""
    lines = []
    for error in list(_TRACEBACK.finditer(text))[-3:]:
        lines.append(f"Logged error: {error['kind']}")
        for frame in list(re.finditer(_FRAME, error["frames"]))[-8:]:
            module = re.search(r"(desktop_agent|site-packages)[/\\].*", frame["file"])
            lines.append(f"  {module[0]}:{frame['line']} in {frame['function']}" if module else "  (elsewhere)")
    return "\n".join(lines)
