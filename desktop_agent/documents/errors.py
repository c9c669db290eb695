"""Reader exceptions, and the conversion of parser exceptions to user-facing messages."""

from desktop_agent.core.errors import ToolError

MEMORY_LIMIT_MESSAGE = "it needs over 2 GB of memory, which is the limit. Split it into smaller files"
OMISSION_MARKER = "(not read:"  # starts a line that stands for a part of a document that was skipped


class NoTextError(ToolError):
    """The file was read in full, with OCR, and holds no text."""

    def __init__(self, message: str = "it is blank, or a picture with no text in it") -> None:
        super().__init__(message)


class OcrDeferredError(ToolError):
    """The file needs OCR, and the caller's deadline for that has passed."""

    REASON = "it is a scan or a picture that has not been read yet; searching again, or in fewer files, reads more"

    def __init__(self, message: str = REASON) -> None:
        super().__init__(message)


def describe_error(error: BaseException) -> str:
    """The cause of `error` and its remedy, as a clause that follows "could not be read:"."""
    if isinstance(error, ToolError):
        return str(error)
    if isinstance(error, MemoryError) or "Cell limit exceeded" in str(error):
        return MEMORY_LIMIT_MESSAGE
    remedy = "Open it in its own program and save a new copy"
    if isinstance(error, RecursionError):
        return f"its parts are nested too deeply. {remedy}"
    return f"it is damaged, locked with a password, or not what its name says ({str(error)[:200]}). {remedy}"
