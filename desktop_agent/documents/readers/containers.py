"""The text of files that contain other files: e-mails and archives."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath

from desktop_agent.core.errors import ToolError
from desktop_agent.documents import archives
from desktop_agent.documents.errors import OMISSION_MARKER, NoTextError, OcrDeferredError, describe_error
from desktop_agent.documents.readers.legacy import OLE_SIGNATURE
from desktop_agent.documents.readers.mail import Attachment, parse_mime_message
from desktop_agent.documents.readers.outlook import parse_outlook_message
from desktop_agent.documents.readers.registry import IMAGES, extract_text, has_reader
from desktop_agent.documents.text import decode_text

_MAX_LOGO_BYTES = 30_000  # an inline image up to this size is taken for part of a signature


def read_mail_text(data: io.BytesIO) -> str:
    content = data.getvalue()
    parse_message = parse_outlook_message if content.startswith(OLE_SIGNATURE) else parse_mime_message
    text, attachments = parse_message(content)
    members = [
        _read_member(attachment.name, partial(_get_content, attachment))
        for attachment in attachments
        if not _is_logo(attachment)
    ]
    return "\n\n".join([text, *members])


def read_archive_text(data: io.BytesIO) -> str:
    """Images are skipped: an archive of photos would take hours."""
    with archives.open_archive(data) as archive:
        return "\n\n".join(
            f"[{name}]\n{OMISSION_MARKER} it is a picture inside an archive. Unpack it first)"
            if _get_suffix(name) in IMAGES
            else _read_member(name, partial(archives.read_member, archive, member))
            for name, member in archives.list_members(archive)
        )


def _is_logo(attachment: Attachment) -> bool:
    is_small = len(attachment.content or b"") <= _MAX_LOGO_BYTES
    return attachment.is_inline and is_small and _get_suffix(attachment.name) in IMAGES


def _get_content(attachment: Attachment) -> bytes:
    if attachment.content is None:
        raise ToolError("it is an embedded item or a link. Save it as a file first")
    return attachment.content


def _read_member(name: str, load_content: Callable[[], bytes]) -> str:
    """The name and the text of a contained file. A nested archive is not opened."""
    try:
        if (suffix := _get_suffix(name)) == ".zip":
            raise ToolError("it is an archive inside another file. Unpack it first")
        text = extract_text(io.BytesIO(load_content()), suffix) if has_reader(suffix) else decode_text(load_content())
    except OcrDeferredError:
        raise
    except NoTextError:
        text = "(no text)"
    except Exception as error:  # one unreadable member must not hide the others
        text = f"{OMISSION_MARKER} {describe_error(error)})"
    return f"[{name}]\n{text}"


def _get_suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()
