"""The text and the attachments of an Outlook .msg file."""

from typing import Any

from desktop_agent.documents.errors import OMISSION_MARKER
from desktop_agent.documents.readers.mail import Attachment
from desktop_agent.documents.readers.markup import extract_visible_text, parse_html

# MAPI property identifiers
_DISPLAY_TO = 0x0E04
_DISPLAY_CC = 0x0E03
_DISPLAY_NAME = 0x3001
_SHORT_FILE_NAME = 0x3704
_CONTENT_ID = 0x3712
_COMPRESSED_RTF_BODY = 0x1009


def parse_outlook_message(content: bytes) -> tuple[str, list[Attachment]]:
    from oxmsg import Message

    message = Message.load(content)
    attachments = [_convert_attachment(attachment) for attachment in message.attachments]
    transport_headers = {name.lower(): value for name, value in message.message_headers.items()}
    headers = [
        ("From", _decode_header(message.sender)),
        ("To", _decode_header(transport_headers.get("to")) or message.properties.str_prop_value(_DISPLAY_TO)),
        ("Cc", _decode_header(transport_headers.get("cc")) or message.properties.str_prop_value(_DISPLAY_CC)),
        ("Date", transport_headers.get("date") or message.sent_date),
        ("Subject", message.subject),
        *(("Attachment", attachment.name) for attachment in attachments),
    ]
    values = [(name, " ".join(str(value or "").replace("\0", "").split())) for name, value in headers]
    lines = [f"{name}: {value}" for name, value in values if value]
    return "\n".join([*lines, "", _read_body(message)]).strip(), attachments


def _decode_header(value: str | None) -> str:
    from email.headerregistry import HeaderRegistry

    return str(HeaderRegistry(use_default_map=False)("header", " ".join(value.split()))) if value else ""


def _read_body(message: Any) -> str:
    if text := (message.body or "").replace("\0", "").replace("\r\n", "\n").strip():
        return str(text)
    if message.html_body:
        return extract_visible_text(parse_html(message.html_body))
    if message.body is None and message.properties.binary_prop_value(_COMPRESSED_RTF_BODY):
        return f"{OMISSION_MARKER} its body is stored only as compressed RTF)"
    return ""


def _convert_attachment(attachment: Any) -> Attachment:
    get_string = attachment.properties.str_prop_value
    name = attachment.file_name or get_string(_SHORT_FILE_NAME) or get_string(_DISPLAY_NAME) or "unnamed"
    return Attachment(name.rstrip("\0"), attachment.file_bytes, is_inline=bool(get_string(_CONTENT_ID)))
