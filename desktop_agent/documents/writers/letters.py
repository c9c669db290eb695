"""The layout of a letter."""

from dataclasses import dataclass

from desktop_agent.documents.writers.content import Block, Span, TextBlock, parse_plain_text

_SECTION_GAP_POINTS = 18
_SIGNATURE_GAP_POINTS = 34


@dataclass(frozen=True)
class Letter:
    """Each part may have several lines, and an empty part is omitted."""

    body: str  # Markdown, starting with the salutation
    sender: str = ""
    recipient: str = ""
    date: str = ""
    subject: str = ""
    closing: str = ""  # the closing phrase, then the signer's name on the next line


def lay_out_letter(letter: Letter) -> list[Block]:
    from desktop_agent.documents.writers.markdown import parse_markdown

    sender = parse_plain_text(letter.sender)
    recipient = parse_plain_text(letter.recipient)
    date = parse_plain_text(letter.date)
    subject = [TextBlock([Span(block.text, bold=True)]) for block in parse_plain_text(letter.subject)]
    closing = parse_plain_text(letter.closing)
    for block in (*sender, *date):
        block.alignment = "right"
    for section in (recipient, date, subject):
        if section:
            section[0].gap_before_points = _SECTION_GAP_POINTS
    for block in closing[:-1]:
        block.keep_with_next = True
    if len(closing) > 1:
        closing[1].gap_before_points = _SIGNATURE_GAP_POINTS
    return [*sender, *recipient, *date, *subject, *parse_markdown(letter.body), *closing]
