"""Performs one desktop action. Reads `[action, *texts]` as JSON from stdin, and writes pasted text to stdout."""

import html
import json
import sys
import warnings


def _sanitize_argument(text: str) -> str:
    text = text.replace("\0", "")
    return f"\N{WORD JOINER}{text}" if text.startswith("-") else text


def _show_notification(title: str, message: str) -> None:
    import plyer

    if sys.platform == "linux":
        # notify-send reads a leading dash as an option and a backslash as an escape, and the daemon reads markup.
        message = html.escape(message, quote=False).replace("\\", "\\\\")
        title = _sanitize_argument(title)
        message = _sanitize_argument(message)
    plyer.notification.notify(title=title, message=message, app_name="Desktop Agent")


if __name__ == "__main__":
    import pyperclip

    warnings.simplefilter("ignore")
    action, *texts = (text.encode(errors="replace").decode() for text in json.load(sys.stdin))
    if action == "paste":
        sys.stdout.buffer.write(pyperclip.paste().encode(errors="replace"))
    elif action == "copy":
        pyperclip.copy(*texts)
    else:
        _show_notification(*texts)
