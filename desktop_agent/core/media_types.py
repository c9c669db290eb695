"""The top-level media type of a file, by its name."""

import mimetypes


def get_media_type(path: str) -> str:
    """Such as "image" or "audio". Empty for an unknown suffix."""
    return (mimetypes.guess_type(path)[0] or "").partition("/")[0]
