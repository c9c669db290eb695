"""Redaction of text that may be shared."""

import os
import re
from pathlib import Path

from desktop_agent.config import keystore
from desktop_agent.core import formatting

_MIN_SECRET_CHARS = 6


def redact_text(text: str) -> str:
    """Remove keys, URL passwords and queries, and the home directory from `text`."""
    public_variables = keystore.remove_secrets(os.environ)
    secrets = [
        value for name, value in os.environ.items() if name not in public_variables and len(value) >= _MIN_SECRET_CHARS
    ]
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    text = re.sub(r"[^\s/'\"(]*:[^\s/]\S*@|(?<=://)\S*@", "[hidden]@", text)  # a password in an address
    text = re.sub(r"(://[^\s?]*)\?\S+", r"\1?[hidden]", text)
    for home in {Path.home(), Path.home().resolve()} - {Path("/")}:
        text = re.sub(re.escape(str(home)) + r"(?![\w-])", "~", text)
    return formatting.escape_invisible(text)
