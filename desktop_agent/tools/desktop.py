"""The clipboard and notifications."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Protocol

from desktop_agent.config import keystore
from desktop_agent.core.errors import ToolError
from desktop_agent.core.job_object import NO_CONSOLE_WINDOW
from desktop_agent.tools.base import ToolGroup, tool

DESKTOP = ToolGroup("desktop", "clipboard, notifications, running programs")
_MAX_CLIPBOARD_CHARS = 5_000_000
# The limits of a Windows notification.
_MAX_TITLE_CHARS = 63
_MAX_MESSAGE_CHARS = 255
_TIMEOUT_SECONDS = 20


class Desktop(Protocol):
    """Called on the running agent's event loop. A failure is a `ToolError`."""

    async def paste(self) -> str: ...

    async def copy(self, text: str) -> None: ...

    async def notify(self, title: str, message: str) -> None: ...


class SystemDesktop:
    """The implementation without a window. It uses a helper process, because the programs that it starts can hang
    or outlive the app, and must not inherit the app's API keys or output streams."""

    async def paste(self) -> str:
        return await asyncio.to_thread(_run_helper, "paste")

    async def copy(self, text: str) -> None:
        await asyncio.to_thread(_run_helper, "copy", text)

    async def notify(self, title: str, message: str) -> None:
        await asyncio.to_thread(_run_helper, "notify", title, message)


_desktop: Desktop = SystemDesktop()


def use_desktop(desktop: Desktop) -> None:
    """Install the window's implementation, which uses its toolkit's clipboard and tray."""
    global _desktop
    _desktop = desktop


def _build_clipboard_question() -> tuple[str, str]:
    return "Let the model read your clipboard?", "It will see the text that you last copied, even a password."


@tool(says="Read the clipboard", asks=_build_clipboard_question, group=DESKTOP)
async def clipboard_get() -> str:
    """The text that the user last copied."""
    text = await _desktop.paste()
    if not text:
        raise ToolError("The clipboard holds no text.")
    return _check_length(text)


@tool(says="Put this on the clipboard: {text}", group=DESKTOP)
async def clipboard_set(text: str) -> str:
    """Put text on the clipboard, for the user to paste."""
    await _desktop.copy(_check_length(text))
    return "It is on the clipboard."


@tool(says="Showed a notification: {title}", group=DESKTOP)
async def notify(title: str, message: str = "") -> str:
    """Show a short notification on the user's screen, now."""
    await _desktop.notify(title.strip()[:_MAX_TITLE_CHARS] or "Desktop Agent", message[:_MAX_MESSAGE_CHARS])
    return "The notification was shown."


def _check_length(text: str) -> str:
    if len(text) > _MAX_CLIPBOARD_CHARS:
        raise ToolError(f"That is over {_MAX_CLIPBOARD_CHARS:,} characters, the clipboard's limit. Use a file.")
    return text


def _run_helper(action: str, *texts: str) -> str:
    command = [
        sys.executable,
        "-IB" if sys.flags.isolated else "-P",
        str(Path(__file__).with_name("desktop_helper.py")),
    ]
    # Temporary files, because the clipboard owner process would keep a pipe open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            failed = subprocess.run(
                command,
                input=json.dumps([action, *texts]).encode(),
                stdout=output,
                stderr=errors,
                env=keystore.remove_secrets(os.environ),
                timeout=_TIMEOUT_SECONDS,
                start_new_session=True,
                creationflags=NO_CONSOLE_WINDOW,
            ).returncode
        except subprocess.TimeoutExpired:
            failed = True
        # Neither library checks its program's exit status, so output on stderr is the only sign of failure.
        if failed or (action != "paste" and os.fstat(errors.fileno()).st_size):
            feature = "Notifications" if action == "notify" else "The clipboard"
            programs = "notify-send" if action == "notify" else "xclip or wl-clipboard"
            remedy = f"It takes a desktop session with {programs}." if sys.platform == "linux" else "Use the window."
            raise ToolError(f"{feature} cannot be used here. {remedy}")
        output.seek(0)
        return output.read().decode()
