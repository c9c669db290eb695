"""Encodes a message's images for a request."""

import base64
import contextlib
from pathlib import Path

from desktop_agent.core.messages import Message


def encode_images(message: Message, supports_vision: bool) -> tuple[str, list[str]]:  # noqa: FBT001
    """The text, and JPEG images in base64. This blocks."""
    encoded = []
    for path in message.images if supports_vision else ():
        with contextlib.suppress(FileNotFoundError):  # storage was cleared
            encoded.append(base64.b64encode(Path(path).read_bytes()).decode())
    if len(encoded) < len(message.images):
        return message.content + "\n(A picture came with this, which you cannot see.)", encoded
    return message.content, encoded
