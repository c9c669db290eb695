"""The text and the attachments of a MIME e-mail."""

from dataclasses import dataclass
from typing import Any

from desktop_agent.documents.readers.markup import extract_visible_text, parse_html
from desktop_agent.documents.text import decode_text

_HEADERS = ("From", "To", "Cc", "Date", "Subject")


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes | None  # None if the message does not store it as a file
    is_inline: bool


def parse_mime_message(content: bytes) -> tuple[str, list[Attachment]]:
    from email import headerregistry, message_from_bytes, policy

    # Every header is parsed as unstructured text, because the strict parsers fail on malformed addresses.
    header_factory = headerregistry.HeaderRegistry(use_default_map=False)
    source = content.removeprefix(b"\xef\xbb\xbf").lstrip()
    message = message_from_bytes(source, policy=policy.default.clone(header_factory=header_factory))
    attachments: list[Attachment] = []
    return _format_message(message, attachments).replace("\r\n", "\n"), attachments


def _format_message(message: Any, attachments: list[Attachment]) -> str:
    first_index = len(attachments)
    body = _extract_body(message, attachments)
    lines = [f"{name}: {message[name]}" for name in _HEADERS if message[name]]
    lines += [f"Attachment: {attachment.name}" for attachment in attachments[first_index:]]
    if body:
        lines += ["", body]
    return "\n".join(lines)


def _extract_body(part: Any, attachments: list[Attachment]) -> str:
    """The text of `part`, including forwarded messages. Its files are appended to `attachments`."""
    if part.get_content_type() == "message/rfc822":
        return "\n".join(_format_message(message, attachments) for message in part.get_payload())
    if part.is_multipart():
        texts = [text for child in part.get_payload() if (text := _extract_body(child, attachments)).strip()]
        if part.get_content_subtype() == "alternative" and texts:
            is_stub = len(texts[0].split()) * 2 < len(texts[-1].split())  # such as "View this in a browser"
            return texts[-1 if is_stub else 0]
        return "\n".join(texts)
    if part.get_filename():
        is_inline = part.get_content_disposition() != "attachment"
        attachments.append(Attachment(part.get_filename(), part.get_payload(decode=True), is_inline))
    elif part.get_content_maintype() in ("text", "multipart"):
        text = decode_text(part.get_payload(decode=True), part.get_content_charset())
        return extract_visible_text(parse_html(text)) if part.get_content_subtype() == "html" else text
    return ""
