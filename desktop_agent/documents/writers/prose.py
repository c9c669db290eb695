"""Entry points of the Word, PowerPoint and PDF writers. They run in the worker, and import the writers on first use."""

import re
from collections.abc import Sequence

from desktop_agent.documents.text_cleanup import remove_control_characters
from desktop_agent.documents.writers.content import Block, parse_plain_text
from desktop_agent.documents.writers.letters import Letter, lay_out_letter
from desktop_agent.documents.writers.paper import A4

type PageSize = Sequence[float]


def write_markdown(output_file: str, suffix: str, text: str, page_size: PageSize) -> None:
    from desktop_agent.documents.writers.markdown import parse_markdown

    write_document(output_file, suffix, parse_markdown(text), page_size)


def write_plain_text(output_file: str, suffix: str, text: str, page_size: PageSize) -> None:
    write_document(output_file, suffix, parse_plain_text(text), page_size)


def write_letter(output_file: str, suffix: str, letter_fields: dict[str, str], page_size: PageSize) -> None:
    write_document(output_file, suffix, lay_out_letter(Letter(**letter_fields)), page_size)


def write_word(output_file: str, text: str) -> None:
    write_markdown(output_file, ".docx", text, A4)


def write_pdf(output_file: str, text: str) -> None:
    write_markdown(output_file, ".pdf", text, A4)


def write_slides(output_file: str, text: str) -> None:
    """Each heading starts a slide."""
    from pptx import Presentation

    presentation = Presentation()
    for section in filter(str.strip, re.split(r"(?m)^#{1,6} ", remove_control_characters(text))):
        title, *lines = filter(str.strip, section.splitlines())
        slide = presentation.slides.add_slide(presentation.slide_layouts[1])
        slide.shapes.title.text = title
        slide.placeholders[1].text = "\n".join(re.sub(r"^[-*•] ", "", line) for line in lines)
    presentation.save(output_file)


def write_document(output_file: str, suffix: str, blocks: Sequence[Block], page_size: PageSize) -> None:
    if suffix == ".pdf":
        from desktop_agent.documents.writers.pdf import write_blocks
    else:
        from desktop_agent.documents.writers.word import write_blocks
    write_blocks(output_file, blocks, page_size)
